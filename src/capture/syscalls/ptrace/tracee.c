#include "capture/syscalls/ptrace/tracee.h"

#include "base/parallel.h"
#include "capture/inspect/descriptor_probe.h"
#include "host/threads.h"
#include "syscall/copy_plan.h"

static void replace(const char **text, char *newer)
{
    if (newer) {
        free((char *)*text);
        *text = newer;
    }
}

static void read_names(struct tracee *tracee)
{
    struct traced_thread *thread = &tracee->thread;
    replace(&thread->name, thread_name(thread->tid));
    replace(&thread->process_name, thread_name(thread->pid));
}

struct tracee *tracee_create(const struct syscall_tracer_setup *setup, pid_t tid, uint64_t identity)
{
    struct tracee *tracee = NEW(struct tracee);
    tracee->setup = setup;
    tracee->thread = (struct traced_thread){identity, thread_process(tid), tid, xstrdup("")};
    tracee->muted = int_list_contains(setup->options->ignored_pids, tracee->thread.pid);
    tracee->contents.payload = setup->options->payload;
    read_names(tracee);
    if (setup->options->cgroups)
        tracee->thread.cgroup = thread_read_cgroup(tid);
    return tracee;
}

static void forget_paths(struct syscall_event *call)
{
    free((char *)TAKE(call->paths[0]));
    free((char *)TAKE(call->paths[1]));
}

void tracee_destroy(struct tracee *tracee)
{
    forget_paths(&tracee->call);
    free((char *)tracee->thread.name);
    free((char *)tracee->thread.process_name);
    free((char *)tracee->thread.cgroup);
    event_contents_deinit(&tracee->contents);
    free(tracee);
}

void tracee_begin(struct tracee *tracee)
{
    read_names(tracee);
    if (tracee->setup->options->usage)
        thread_read_usage(tracee->thread.tid, &tracee->reported);
}

void tracee_refresh(struct tracee *tracee)
{
    const struct syscall_sink *sink = tracee->setup->sink;
    struct thread_usage now, growth = {0};
    if (tracee->muted)
        return;
    read_names(tracee);
    if (tracee->setup->options->usage && thread_read_usage(tracee->thread.tid, &now))
        growth = thread_usage_advance(&tracee->reported, &now);
    if (sink->usage)
        sink->usage(sink->context, &tracee->thread, &growth);
}

static void follow_cgroup(struct tracee *tracee)
{
    char *cgroup = thread_read_cgroup(tracee->thread.tid);
    if (cgroup && tracee->thread.cgroup && strcmp(cgroup, tracee->thread.cgroup) != 0)
        tracee_refresh(tracee);
    replace(&tracee->thread.cgroup, cgroup);
}

static void deliver(struct tracee *tracee)
{
    tracee->phase = TRACEE_OUTSIDE;
    syscall_sink_deliver(tracee->setup->sink, &tracee->thread, &tracee->call);
    forget_paths(&tracee->call);
}

/* At the entry of a call, and again at its exit. */
static void read_paths(struct tracee *tracee)
{
    struct syscall_event *call = &tracee->call;
    struct path_plan plan = copy_plan(call->arch, call->number, &(struct copy_options){0}).paths;
    pid_t tid = tracee->thread.tid;
    if (call->exited ? plan.late == 1 : plan.has_first)
        replace(&call->paths[0], descriptor_name(tid, (int)call->arguments[0]));
    if (!call->exited && plan.second)
        replace(&call->paths[1], descriptor_name(tid, (int)call->arguments[plan.second]));
    if (!call->exited || call->result < 0)
        return;
    if (plan.late == 1 + COPY_RESULT)
        replace(&call->paths[0], descriptor_name(tid, (int)call->result));
    call->bytes = thread_read_moved_bytes(tid, call, plan.moves);
}

static bool is_named(enum arch arch, int64_t number, const char *name)
{
    const char *own = syscall_name(arch, number);
    return own && !strcmp(own, name);
}

static bool is_chosen(const struct tracee *tracee, enum arch arch, int64_t number)
{
    return !tracee->muted && syscall_selection_has(tracee->setup->options->selection, arch, number);
}

void tracee_enter(struct tracee *tracee, enum arch arch, int64_t number, const uint64_t *arguments)
{
    struct syscall_event *call = &tracee->call;
    if (tracee->phase == TRACEE_FOUND &&
        (number == call->number || is_named(arch, number, "restart_syscall"))) {
        tracee->phase = TRACEE_INSIDE;
        return;
    }
    if (tracee->phase != TRACEE_OUTSIDE)
        deliver(tracee);
    if (!is_chosen(tracee, arch, number))
        return;
    *call = (struct syscall_event){.arch = arch, .number = number, .entered = true};
    for (size_t i = 0; i < ARRAY_SIZE(call->arguments); i++)
        call->arguments[i] = syscall_arch_is_32_bit(arch) ? (uint32_t)arguments[i] : arguments[i];
    if (tracee->setup->options->cgroups)
        follow_cgroup(tracee);
    /* Nothing tells a tracer of a new name, and each line shows the name of its moment. */
    if (tracee->setup->sink->line) {
        replace(&tracee->thread.name, thread_name(tracee->thread.tid));
        thread_read_contents(tracee->thread.tid, call, &tracee->contents);
    }
    if (tracee->setup->options->paths)
        read_paths(tracee);
    tracee->phase = TRACEE_INSIDE;
    call->start = call->end = monotonic_ns();
}

void tracee_continue_call(struct tracee *tracee)
{
    if (tracee->phase == TRACEE_OUTSIDE)
        return;
    tracee->phase = TRACEE_INSIDE;
    tracee->call.exited = false;
}

void tracee_exit(struct tracee *tracee, int64_t result, uint64_t now)
{
    struct syscall_event *call = &tracee->call;
    if (tracee->phase != TRACEE_INSIDE)
        return;
    call->exited = true;
    call->end = MAX(now, call->start);
    call->result =
        syscall_arch_is_32_bit(call->arch) ? syscall_result_of_32_bits((uint64_t)result) : result;
    if (tracee->setup->sink->line && (call->entered || call->was_found))
        thread_read_contents(tracee->thread.tid, call, &tracee->contents);
    if (tracee->setup->options->paths && call->entered)
        read_paths(tracee);
    if (syscall_was_interrupted(call->result))
        tracee->phase = TRACEE_INTERRUPTED;
    else
        deliver(tracee);
}

void tracee_assume_call(struct tracee *tracee, enum arch arch, int64_t number)
{
    if (!is_chosen(tracee, arch, number))
        return;
    uint64_t now = monotonic_ns();
    tracee->call = (struct syscall_event){.arch = arch, .number = number, .start = now, .end = now};
    tracee->phase = TRACEE_INSIDE;
}

void tracee_find_in_call(struct tracee *tracee, const struct syscall_event *found)
{
    struct syscall_event *call = &tracee->call;
    tracee_assume_call(tracee, found->arch, found->number);
    if (tracee->phase != TRACEE_INSIDE || !tracee->setup->sink->line)
        return;
    call->was_found = true;
    memcpy(call->arguments, found->arguments, sizeof call->arguments);
    thread_read_contents(tracee->thread.tid, call, &tracee->contents);
}

void tracee_note_first_exec(struct tracee *tracee, enum arch arch, int64_t number,
                            const uint64_t *arguments)
{
    struct syscall_event *call = &tracee->call;
    if (!tracee->setup->sink->line || !is_named(arch, number, "execve"))
        return;
    *call = (struct syscall_event){.arch = arch, .number = number, .was_found = true};
    memcpy(call->arguments, arguments, sizeof call->arguments);
    thread_read_contents(tracee->thread.tid, call, &tracee->contents);
}

void tracee_assume_first_exec(struct tracee *tracee, enum arch arch)
{
    struct syscall_event noted = tracee->call, *call = &tracee->call;
    tracee_assume_call(tracee, arch, syscall_number(arch, "execve"));
    call->was_found = noted.was_found;
    call->contents = noted.contents;
    memcpy(call->arguments, noted.arguments, sizeof call->arguments);
}

void tracee_take_signal(struct tracee *tracee, const siginfo_t *info, bool has_details)
{
    const struct syscall_sink *sink = tracee->setup->sink;
    if (tracee->muted)
        return;
    /* A handler will run, so the thread lives to get the result of the call that was cut short. */
    if (tracee->phase == TRACEE_INTERRUPTED &&
        thread_handles_signal(tracee->thread.tid, info->si_signo))
        deliver(tracee);
    replace(&tracee->thread.name, thread_name(tracee->thread.tid));
    syscall_sink_signal(
        sink, &tracee->thread, monotonic_ns(),
        (struct bytes){(const uint8_t *)info, has_details ? sizeof *info : sizeof info->si_signo});
}

void tracee_end(struct tracee *tracee, bool dying)
{
    if (tracee->phase != TRACEE_OUTSIDE) {
        if (tracee->phase != TRACEE_INTERRUPTED || dying) {
            tracee->call.exited = false;
            tracee->call.end = monotonic_ns();
        }
        deliver(tracee);
    }
    tracee_refresh(tracee);
    tracee->muted = true;
}
