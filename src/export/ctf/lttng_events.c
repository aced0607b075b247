#include "export/ctf/lttng_events.h"

#include <fnmatch.h>

#include "base/parse.h"
#include "syscall/syscall.h"

/* Variant 0 of raw_syscalls is an unknown call. Then come the calls by number, and then those of
 * 32-bit programs. */
#define CALL_NUMBERS 1024
#define REAL_TIME_PRIORITIES 100

#define READER(name)                                                                               \
    static uint64_t name(UNUSED struct worker *worker, const struct sample *sample,                \
                         UNUSED const struct trace_field *trace)

READER(priority)
{
    return trace_field_integer(trace, sample->raw, 0) - REAL_TIME_PRIORITIES;
}

/* From the states that kernels report since 4.14 to their inner ones, which viewers know. */
READER(task_state)
{
    enum {
        RUNNABLE = 0,
        INTERRUPTIBLE = 1,
        DEAD = 64,
        IDLE = 1026
    };
    static const uint64_t rows[][2] = {
        {0x10, DEAD}, {0x20, DEAD}, {0x40, INTERRUPTIBLE}, {0x80, IDLE}, {0x100, RUNNABLE}};
    uint64_t state = trace_field_integer(trace, sample->raw, 0);
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (state == rows[i][0])
            return rows[i][1];
    }
    return state;
}

READER(own_pid)
{
    return (uint64_t)sample->pid;
}

READER(own_tid)
{
    return (uint64_t)sample->tid;
}

READER(process_of_thread)
{
    int32_t tid = (int32_t)trace_field_integer(trace, sample->raw, 0);
    return (uint64_t)machine_task(worker->recording->machine, tid, tid, sample->moment).pid;
}

/* F is a flush before the operation's letter, and a forced write after it. */
READER(block_flags)
{
    static const char letters[] = "WDRABSMEF";
    enum {
        FLUSH = 1 << 8,
        FORCED = 1 << 9
    };
    struct bytes text = trace_field_bytes(trace, sample->raw);
    uint64_t flags = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *letter = memchr(letters, text.data[i], sizeof letters - 1);
        uint64_t flag = letter ? UINT64_C(1) << (letter - letters) : 0;
        flags |= flag == FLUSH && flags & ~(uint64_t)FLUSH ? FORCED : flag;
    }
    return flags;
}

/* What becomes of a field. A field with several rows gives several; one with none stays. */
static const struct {
    const char *events; /* a pattern of LTTng's names */
    const char *field;
    struct ctf_field result; /* only renamed unless it has `compute` */
} field_rules[] = {
    {"sched_*", "pid", {"tid"}},
    {"sched_*", "prio", {"prio", CTF_S32, .compute = priority}},
    {"sched_switch", "prev_pid", {"prev_tid"}},
    {"sched_switch", "next_pid", {"next_tid"}},
    {"sched_switch", "prev_prio", {"prev_prio", CTF_S32, .compute = priority}},
    {"sched_switch", "next_prio", {"next_prio", CTF_S32, .compute = priority}},
    {"sched_switch", "prev_state", {"prev_state", CTF_S64, .compute = task_state}},
    {"sched_pi_setprio", "oldprio", {"oldprio", CTF_S32, .compute = priority}},
    {"sched_pi_setprio", "newprio", {"newprio", CTF_S32, .compute = priority}},
    {"sched_process_fork", "parent_pid", {"parent_tid"}},
    {"sched_process_fork", "parent_pid", {"parent_pid", CTF_S32, .compute = own_pid}},
    {"sched_process_fork", "child_pid", {"child_tid"}},
    {"sched_process_fork", "child_pid", {"child_pid", CTF_S32, .compute = process_of_thread}},
    {"sched_process_exec", "old_pid", {"old_tid"}},
    {"block_*", "rwbs", {"rwbs", CTF_U32, .compute = block_flags}},
    {"block_*", "errors", {"error"}},
    {"block_*", "comm", {"tid", CTF_S32, .compute = own_tid}},
    {"block_*", "comm", {"comm"}},
};

/* Any other tracepoint is SYSTEM_NAME, or NAME if that starts with its system. */
static const struct {
    const char *system, *name, *prefix;
    bool also_plain; /* Trace Compass reads only the new name, and lttng-analyses only the old */
} event_rules[] = {
    {"irq", "softirq_*", "irq_", true},
    {"irq_vectors", "*", "x86_irq_vectors_"},
    {"vmscan", "*", ""},
};

static bool reports_inner_states(const struct recording_info *info)
{
    return info->os_release && strverscmp(info->os_release, "4.14") < 0;
}

static void add_field(struct ctf_class *class, const struct recording_info *info,
                      const struct trace_field *trace)
{
    size_t before = class->fields.count;
    for (size_t i = 0; i < ARRAY_SIZE(field_rules); i++) {
        const struct ctf_field *result = &field_rules[i].result;
        if (strcmp(field_rules[i].field, trace->name) != 0 ||
            fnmatch(field_rules[i].events, class->name, 0) ||
            (result->compute == task_state && reports_inner_states(info)))
            continue;
        struct ctf_field field = ctf_field_of(trace);
        if (result->compute)
            field = (struct ctf_field){NULL, result->type, CTF_COMPUTED, trace, result->compute};
        field.name = result->name;
        ctf_class_add(class, field);
    }
    if (class->fields.count == before)
        ctf_class_add(class, ctf_field_of(trace));
}

static void name_tracepoint(struct ctf_class *class, const struct trace_format *format)
{
    for (size_t i = 0; i < ARRAY_SIZE(event_rules); i++) {
        if (!strcmp(event_rules[i].system, format->system) &&
            !fnmatch(event_rules[i].name, format->name, 0)) {
            class->name = arena_printf(&class->arena, "%s%s", event_rules[i].prefix, format->name);
            class->alias = event_rules[i].also_plain ? format->name : NULL;
            return;
        }
    }
    class->name = after_prefix(format->name, format->system)
                      ? format->name
                      : arena_printf(&class->arena, "%s_%s", format->system, format->name);
}

static void add_fields(struct ctf_class *class, const struct recording_info *info,
                       const struct trace_format *format)
{
    for (size_t i = 0; i < format->field_count; i++) {
        if (!format->fields[i].common)
            add_field(class, info, &format->fields[i]);
    }
}

static bool is_given_string(const struct syscall_argument *argument)
{
    return argument->kind == SYSCALL_STRING && argument->copy.sides & SIDE_ENTRY;
}

/* LTTng gives a path as a string. Where only its address was recorded, that is the string. */
static struct ctf_field argument_field(const char *name, const struct syscall_argument *argument,
                                       const struct trace_field *trace, uint32_t element)
{
    struct ctf_field field = {name, CTF_S32, CTF_INTEGER, trace, .element = element};
    switch (argument->is_pointer && !is_given_string(argument) ? SYSCALL_HEX : argument->kind) {
    case SYSCALL_STRING:
        field.type = CTF_TEXT;
        field.source = CTF_ADDRESS_TEXT;
        break;
    case SYSCALL_UNSIGNED:
    case SYSCALL_OCTAL:
        field.type = CTF_U32;
        break;
    case SYSCALL_LONG:
    case SYSCALL_CONSTANTS:
    case SYSCALL_IOCTL_REQUEST:
        field.type = CTF_S64;
        break;
    case SYSCALL_SIZE:
        field.type = CTF_U64;
        break;
    case SYSCALL_HEX32:
        field.type = CTF_HEX32;
        break;
    case SYSCALL_HEX:
    case SYSCALL_HANDLER:
    case SYSCALL_FCNTL_ARGUMENT:
        field.type = CTF_HEX64;
        break;
    default:
        break;
    }
    return field;
}

uint32_t lttng_choose_call(const struct recording_info *info, int64_t number, bool is_32_bit)
{
    enum arch native = info->arch;
    enum arch arch =
        is_32_bit && syscall_compat_arch(native) ? syscall_compat_arch(native) : native;
    if (number >= CALL_NUMBERS || !syscall_find(arch, number))
        return 0;
    return 1 + (uint32_t)number + (arch != native ? CALL_NUMBERS : 0);
}

static bool describe_raw_call(struct ctf_class *class, const struct recording_info *info,
                              const struct trace_format *format, uint32_t variant)
{
    bool is_entry = !strcmp(format->name, "sys_enter"), is_compat = variant > CALL_NUMBERS;
    const struct trace_field *number = trace_format_field(format, "id");
    const struct trace_field *values = trace_format_field(format, is_entry ? "args" : "ret");
    if (!number || !values)
        return false;
    const struct syscall *call =
        variant ? syscall_find(is_compat ? syscall_compat_arch(info->arch) : info->arch,
                               (variant - 1) % CALL_NUMBERS)
                : NULL;
    class->name = arena_printf(&class->arena, "%ssyscall_%s_%s", is_compat ? "compat_" : "",
                               is_entry ? "entry" : "exit", call ? call->name : "unknown");
    if (!call) {
        class->selector = number;
        class->variant_count = 2 * CALL_NUMBERS;
        ctf_class_add(class, ctf_field_of(number));
    }
    if (!call || !is_entry)
        ctf_class_add(class, ctf_field_of(values));
    for (uint32_t i = 0; call && is_entry && i < call->argument_count; i++)
        ctf_class_add(class,
                      argument_field(call->arguments[i].name, &call->arguments[i], values, i));
    return true;
}

/* New kernels add each string that an argument points at, as the field __NAME_val. */
static void add_call_fields(struct ctf_class *class, const struct trace_format *format,
                            const struct syscall *call)
{
    size_t next = 0;
    for (size_t i = 0; i < format->field_count; i++) {
        const struct trace_field *trace = &format->fields[i];
        bool is_number = i && format->fields[i - 1].common && !trace->common;
        if (trace->common || is_number || trace->place != TRACE_FIELD_INLINE)
            continue;
        struct ctf_field field = ctf_field_of(trace);
        if (call && next < call->argument_count) {
            AUTO_FREE char *name = xasprintf("__%s_val", trace->name);
            const struct trace_field *text = trace_format_field(format, name);
            const struct syscall_argument *argument = &call->arguments[next++];
            field = is_given_string(argument) && text
                        ? (struct ctf_field){trace->name, CTF_TEXT, CTF_STRING, text}
                        : argument_field(trace->name, argument, trace, 0);
        }
        ctf_class_add(class, field);
    }
}

/* With raw_syscalls in the recording too, these keep their names, or each call would count twice.
 */
static bool describe_named_call(struct ctf_class *class, const struct recording_info *info,
                                const struct trace_format *format)
{
    const char *entered = after_prefix(format->name, "sys_enter_");
    const char *name = entered ? entered : after_prefix(format->name, "sys_exit_");
    const struct event_desc *raw =
        recording_info_event(info, entered ? "raw_syscalls:sys_enter" : "raw_syscalls:sys_exit");
    if (!name || (raw && event_has_fields(raw)))
        return false;
    name = syscall_name_of_tracepoint(name);
    class->name = arena_printf(&class->arena, "syscall_%s_%s", entered ? "entry" : "exit", name);
    add_call_fields(class, format,
                    entered ? syscall_find(info->arch, syscall_number(info->arch, name)) : NULL);
    return true;
}

static bool describe_call(struct ctf_class *class, const struct recording_info *info,
                          const struct trace_format *format, uint32_t variant)
{
    if (!strcmp(format->system, "raw_syscalls"))
        return describe_raw_call(class, info, format, variant);
    return !strcmp(format->system, "syscalls") && describe_named_call(class, info, format);
}

void lttng_describe(struct ctf_class *class, const struct recording_info *info,
                    const struct event_desc *event, uint32_t variant)
{
    const struct trace_format *format = event_has_fields(event) ? event->format : NULL;
    if (!format) {
        class->name = arena_string(&class->arena, event->name);
        ctf_class_add_sample_fields(class, event);
    } else if (!describe_call(class, info, format, variant)) {
        name_tracepoint(class, format);
        add_fields(class, info, format);
    }
    ctf_class_add_chain(class, event);
}
