#include "analysis/spans/span_names.h"

#include <limits.h>
#include <linux/futex.h>

#include "base/file.h"
#include "base/parse.h"
#include "pipeline/stacks/frames.h"
#include "syscall/syscall.h"
#include "tracepoint/format.h"

#define FUTEX_LOCK_PI_2 13
#define MOST_CACHED_NAMES 262144
/* The wait is at most this many frames below the call that says what it is for. */
#define LOCK_FRAMES 8
#define MINOR_BITS 20

enum lock_kind {
    LOCK_NONE,
    LOCK_OTHER,
    LOCK_MUTEX,
    LOCK_CONDVAR,
    LOCK_JOIN,
    LOCK_RWLOCK,
    LOCK_SEMAPHORE,
    LOCK_BARRIER,
};

static const struct {
    const char *name;
    const char *clues[4]; /* parts of the names of functions that wait for one */
    unsigned size;        /* of the object, if it waits on other words than its first */
} lock_kinds[] = {
    [LOCK_NONE] = {""},
    [LOCK_OTHER] = {"futex"},
    [LOCK_MUTEX] = {"mutex", {"mutex", "Mutex", "lll_lock_wait"}, 8},
    [LOCK_CONDVAR] = {"condvar", {"pthread_cond", "condition_variable", "Condvar"}, 48},
    [LOCK_JOIN] = {"join",
                   {"pthread_join", "pthread_clockjoin", "pthread_timedjoin", "thread::join"}},
    [LOCK_RWLOCK] = {"rwlock", {"rwlock", "RwLock"}, 56},
    [LOCK_SEMAPHORE] = {"semaphore", {"sem_wait", "sem_timedwait", "sem_clockwait"}},
    [LOCK_BARRIER] = {"barrier", {"barrier_wait"}, 32},
};

const char *lock_kind_name(unsigned kind)
{
    return lock_kinds[kind].name;
}

void span_namer_deinit(struct span_namer *namer)
{
    table_deinit(&namer->names);
    table_deinit(&namer->lock_kinds);
    output_deinit(&namer->scratch);
}

/* A new entry has the empty name. */
static ALWAYS_INLINE struct cached_name *
cached(struct span_namer *namer, const struct span_mark *mark, uint64_t value, uint64_t scope)
{
    if (UNLIKELY(namer->names.count > MOST_CACHED_NAMES))
        table_clear(&namer->names);
    struct pairing_key key = {value, scope << 16 | mark->mark.rule};
    return table_get(&namer->names, &key);
}

static struct name_id take_name(const struct span_namer *namer, char *text)
{
    struct name_id name = catalog_add_name(namer->worker->catalog, text);
    free(text);
    return name;
}

static uint64_t field_value(const struct span_binding *binding, size_t index,
                            const struct sample *sample)
{
    return trace_field_integer(binding->fields[index], sample->raw, 0);
}

static void name_call(const struct span_namer *namer, struct cached_name *entry, const char *name)
{
    entry->name = catalog_add_name(namer->worker->catalog, name);
    entry->flags = after_prefix(name, "execve") ? MARK_SURVIVES_EXEC : 0;
}

/* A 32-bit program's system calls have numbers of their own. */
static enum arch arch_of_calls(struct span_namer *namer, const struct span_binding *binding,
                               const struct sample *sample)
{
    const struct address_space *space = worker_task(namer->worker, sample)->space;
    if (UNLIKELY(space && space->id != namer->space_id)) {
        namer->space_id = space->id;
        namer->is_32_bit = address_space_is_32_bit(space);
    }
    return space && namer->is_32_bit ? syscall_compat_arch(binding->arch) ?: binding->arch
                                     : binding->arch;
}

bool refine_syscall(struct span_namer *namer, const struct span_binding *binding,
                    const struct sample *sample, struct span_mark *mark)
{
    /* The exit of sigreturn has the number -1, which is ANY_TAG. */
    int64_t number = (int64_t)field_value(binding, 0, sample);
    mark->mark.tag = (uint32_t)number;
    if (mark->mark.role == MARK_END) {
        mark->failed = syscall_errno(mark->result);
        return true;
    }
    enum arch arch = arch_of_calls(namer, binding, sample);
    struct cached_name *entry = cached(namer, mark, (uint64_t)number, arch);
    char label[SYSCALL_LABEL_SIZE];
    if (UNLIKELY(!entry->name.index))
        name_call(namer, entry, syscall_label(arch, number, label));
    mark->name = entry->name;
    mark->mark.flags = entry->flags;
    return true;
}

bool refine_named_syscall(struct span_namer *namer, UNUSED const struct span_binding *binding,
                          const struct sample *sample, struct span_mark *mark)
{
    struct cached_name *entry = cached(namer, mark, sample->event->index, 0);
    if (UNLIKELY(!entry->name.index)) {
        const char *call = sample->event->format->name +
                           strlen(mark->mark.role == MARK_END ? "sys_exit_" : "sys_enter_");
        name_call(namer, entry, syscall_name_of_tracepoint(call));
    }
    mark->name = entry->name;
    mark->mark.tag = entry->name.index;
    mark->mark.flags = entry->flags;
    mark->failed = syscall_errno(mark->result);
    return true;
}

static enum lock_kind kind_of_function(const char *function)
{
    for (enum lock_kind kind = ARRAY_SIZE(lock_kinds) - 1; function && kind > LOCK_OTHER; kind--) {
        for (size_t i = 0; i < ARRAY_SIZE(lock_kinds[kind].clues) && lock_kinds[kind].clues[i];
             i++) {
            if (strstr(function, lock_kinds[kind].clues[i]))
                return kind;
        }
    }
    return LOCK_OTHER;
}

/* The innermost clue wins: a condition variable that takes its mutex again waits for the mutex. */
static enum lock_kind kind_of_stack(struct span_namer *namer, struct stack_id id)
{
    struct u64_entry *known = u64_table_get(&namer->lock_kinds, id.index);
    if (known->value)
        return (enum lock_kind)known->value;
    const struct catalog *catalog = namer->worker->catalog;
    struct stack stack = catalog_stack(catalog, id);
    enum lock_kind kind = LOCK_OTHER;
    for (size_t i = 0, seen = 0; i < stack.depth && seen < LOCK_FRAMES && kind == LOCK_OTHER; i++) {
        const struct location *location = catalog_location(catalog, stack.frames[i]);
        if (location->mode != PERF_RECORD_MISC_USER)
            continue;
        kind = kind_of_function(location_function(location).function);
        seen++;
    }
    return (enum lock_kind)(known->value = kind);
}

void name_lock(struct span_namer *namer, const struct sample *sample, struct span_mark *mark,
               const uint64_t arguments[3])
{
    struct worker *worker = namer->worker;
    uint64_t address = arguments[0];
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    mark->silent |= command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET &&
                    command != FUTEX_LOCK_PI && command != FUTEX_LOCK_PI_2 &&
                    command != FUTEX_WAIT_REQUEUE_PI;
    if (mark->silent)
        return;
    enum lock_kind kind = kind_of_stack(namer, mark->stack);
    /* A stripped libc does not name its join, which waits for a word to stop holding a thread's id.
     */
    int32_t awaited = (int32_t)arguments[2];
    if (kind == LOCK_OTHER && !(arguments[1] & FUTEX_PRIVATE_FLAG) && awaited > 2 &&
        machine_task(worker->recording->machine, -1, awaited, sample->moment).pid == sample->pid)
        kind = LOCK_JOIN;
    mark->lock_kind = (uint8_t)kind;

    const struct address_space *space = worker_task(worker, sample)->space;
    struct cached_name *entry = cached(namer, mark, address, (space ? space->id : 0) << 4 | kind);
    if (!entry->name.index) {
        uint64_t offset = 0;
        const char *variable = worker_variable(worker, sample, address, &offset);
        entry->name = take_name(namer, !variable ? xasprintf("%#" PRIx64, address)
                                       : offset < MAX(lock_kinds[kind].size, 1)
                                           ? xstrdup(variable)
                                           : xasprintf("%s+%#" PRIx64, variable, offset));
    }
    mark->name = entry->name;
}

bool refine_futex(struct span_namer *namer, const struct span_binding *binding,
                  const struct sample *sample, struct span_mark *mark)
{
    name_lock(namer, sample, mark,
              (const uint64_t[]){field_value(binding, 0, sample), field_value(binding, 1, sample),
                                 field_value(binding, 2, sample)});
    return true;
}

bool refine_raw_futex(struct span_namer *namer, const struct span_binding *binding,
                      const struct sample *sample, struct span_mark *mark)
{
    if (!syscall_is_futex(arch_of_calls(namer, binding, sample),
                          (int64_t)field_value(binding, 0, sample)))
        return false;
    uint64_t arguments[3];
    for (size_t i = 0; mark->mark.role == MARK_BEGIN && i < ARRAY_SIZE(arguments); i++)
        arguments[i] = trace_field_integer(binding->fields[1], sample->raw, i);
    if (mark->mark.role == MARK_BEGIN)
        name_lock(namer, sample, mark, arguments);
    return true;
}

static char *device_name(uint64_t device, bool on_this_machine)
{
    unsigned major = (unsigned)(device >> MINOR_BITS), minor = device & ((1u << MINOR_BITS) - 1);
    AUTO_FREE char *link = xasprintf("/sys/dev/block/%u:%u", major, minor);
    char target[PATH_MAX] = "";
    if (on_this_machine && readlink(link, target, sizeof target - 1) > 0)
        return xasprintf("%s (%u,%u)", path_base_name(target), major, minor);
    return xasprintf("%u,%u", major, minor);
}

bool refine_request(struct span_namer *namer, const struct span_binding *binding,
                    const struct sample *sample, struct span_mark *mark)
{
    uint64_t device = field_value(binding, 0, sample), sector = field_value(binding, 1, sample);
    /* A flush is issued at sector 0 and completes at sector -1. */
    mark->mark.key = hash_mix(device, sector == UINT64_MAX ? 0 : sector);
    struct cached_name *entry = cached(namer, mark, device, 0);
    if (!entry->name.index)
        entry->name = take_name(namer, device_name(device, binding->on_this_machine));
    mark->name = entry->name;
    return true;
}

bool refine_by_field(struct span_namer *namer, const struct span_binding *binding,
                     const struct sample *sample, struct span_mark *mark)
{
    struct bytes text = trace_field_bytes(binding->fields[0], sample->raw);
    struct cached_name *entry = cached(namer, mark, hash_bytes(text.data, text.size), 0);
    if (!entry->name.index)
        entry->name =
            take_name(namer, xstrndup(text.size ? (const char *)text.data : "", text.size));
    mark->name = entry->name;
    return true;
}
