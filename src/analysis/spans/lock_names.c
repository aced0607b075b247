#include "analysis/spans/lock_names.h"

#include <errno.h>
#include <linux/futex.h>

#include "base/parse.h"
#include "pipeline/stacks/frames.h"
#include "pipeline/stacks/language.h"
#include "tracepoint/format.h"

#define FUTEX_LOCK_PI_2 13
/* The wait is at most this many frames below the call that says what it is for. */
#define LOCK_FRAMES 8
/* In glibc, Rust and Go, a lock that has waiters holds this. */
#define CONTENDED_VALUE 2
#define JAVA_LOCKS "java.util.concurrent.locks."
#define JAVA_LOCK_FRAMES 16
/* The kernel's ERESTARTSYS to ERESTART_RESTARTBLOCK. */
#define FIRST_RESTART 512
#define LAST_RESTART 516

/* The `flags` of lock:contention_begin. */
enum {
    BY_SPINNING = 1,
    TO_READ = 2,
    TO_WRITE = 4,
    REAL_TIME = 8,
    PER_CPU = 16,
    OF_MUTEX = 32,
};

static const struct {
    const char *name;
    enum futex_role role;
    const char *clues[4]; /* parts of the names of functions that wait for one */
    unsigned size;        /* of the object, if it waits on other words than its first */
} lock_kinds[LOCK_KIND_COUNT] = {
    [LOCK_NONE] = {""},
    [LOCK_OTHER] = {"futex", FUTEX_UNCLEAR},
    [LOCK_MUTEX] = {"mutex", FUTEX_CONTENDS, {"mutex", "Mutex", "lll_lock_wait"}, 8},
    [LOCK_CONDVAR] = {"condvar",
                      FUTEX_IDLES,
                      {"pthread_cond", "condition_variable", "Condvar"},
                      48},
    [LOCK_JOIN] = {"join",
                   FUTEX_IDLES,
                   {"pthread_join", "pthread_clockjoin", "pthread_timedjoin", "thread::join"}},
    [LOCK_RWLOCK] = {"rwlock", FUTEX_CONTENDS, {"rwlock", "RwLock"}, 56},
    [LOCK_SEMAPHORE] = {"semaphore", FUTEX_UNCLEAR, {"sem_wait", "sem_timedwait", "sem_clockwait"}},
    [LOCK_BARRIER] = {"barrier", FUTEX_IDLES, {"barrier_wait"}, 32},
    [LOCK_PARK] = {"park",
                   FUTEX_IDLES,
                   {"thread::park", "runtime.notesleep", "runtime.notetsleep"}},
    [LOCK_MONITOR] = {"monitor", FUTEX_CONTENDS},
    [LOCK_LWLOCK] = {"lwlock", FUTEX_CONTENDS},
    [LOCK_SPIN] = {"spinlock"},
    [LOCK_SPIN_READ] = {"rwlock:R"},
    [LOCK_SPIN_WRITE] = {"rwlock:W"},
    [LOCK_RWSEM_READ] = {"rwsem:R"},
    [LOCK_RWSEM_WRITE] = {"rwsem:W"},
    [LOCK_RT_MUTEX] = {"rt-mutex"},
    [LOCK_RT_READ] = {"rwlock-rt:R"},
    [LOCK_RT_WRITE] = {"rwlock-rt:W"},
    [LOCK_PERCPU_READ] = {"pcpu-sem:R"},
    [LOCK_PERCPU_WRITE] = {"pcpu-sem:W"},
};

/* In these runtimes each thread sleeps on a futex of its own, whose address says nothing of the
 * lock. Without a `name`, the wait is named for the function that wanted the lock. */
static const struct runtime_wait {
    const char *prefix; /* of a function on the way to the wait */
    enum lock_kind kind;
    const char *name;
} runtime_waits[] = {
    {"ObjectMonitor::Enter", LOCK_MONITOR, "Java monitors"},
    {"ObjectMonitor::enter", LOCK_MONITOR, "Java monitors"},
    {"ObjectMonitor::Reenter", LOCK_MONITOR, "Java monitors"},
    {"ObjectMonitor::reenter", LOCK_MONITOR, "Java monitors"},
    {"ObjectMonitor::wait", LOCK_CONDVAR, "Java Object.wait"},
    {"JVM_Sleep", LOCK_PARK, "Java Thread.sleep"},
    {"Unsafe_Park", LOCK_PARK, "Java LockSupport.park"},
    {"PGSemaphoreLock", LOCK_LWLOCK},
    {"LWLock", LOCK_LWLOCK},
};

/* The functions between the kernel's tracepoint and the code that wants a lock. */
static const char *const kernel_lock_prefixes[] = {
    "perf_trace_", "traceiter_",    "trace_contention", "raw_",      "do_raw_",  "queued_",
    "pv_queued_",  "native_queued", "mutex_lock",       "ww_mutex_", "rt_mutex", "rt_spin_",
    "rt_read_",    "rt_write_",     "rtlock_",          "rwbase_",   "rwsem_",   "down",
    "percpu_down", "percpu_rwsem"};

const char *lock_kind_name(unsigned kind)
{
    return lock_kinds[kind].name;
}

static enum lock_kind kind_of_function(const char *function)
{
    for (enum lock_kind kind = LOCK_KIND_COUNT - 1; kind > LOCK_OTHER; kind--) {
        for (size_t i = 0; i < ARRAY_SIZE(lock_kinds[kind].clues) && lock_kinds[kind].clues[i];
             i++) {
            if (strstr(function, lock_kinds[kind].clues[i]))
                return kind;
        }
    }
    return LOCK_OTHER;
}

static const struct runtime_wait *runtime_wait_in(const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtime_waits); i++) {
        if (after_prefix(function, runtime_waits[i].prefix))
            return &runtime_waits[i];
    }
    return NULL;
}

/* A thread parks for a lock of java.util.concurrent as it does when it is idle, and only its Java
 * frames tell which. Gives the method that wanted a lock, or NULL. */
static const char *find_java_locker(const struct catalog *catalog, struct stack stack)
{
    size_t first = first_language_frame(catalog, stack.frames, stack.depth);
    bool is_locking = false;
    for (size_t i = first; i < MIN(stack.depth, first + JAVA_LOCK_FRAMES); i++) {
        const char *function =
            location_function(catalog_location(catalog, stack.frames[i])).function ?: "";
        const char *part = after_prefix(function, JAVA_LOCKS);
        if (!part && i > first)
            return is_locking ? function : NULL;
        is_locking |=
            part && (after_prefix(part, "Reentrant") || after_prefix(part, "StampedLock"));
    }
    return NULL;
}

/* A runtime's clue wins, and else the innermost one: a condition variable that takes its mutex
 * again waits for the mutex. */
static void read_futex_stack(struct catalog *catalog, struct stack stack, struct lock_site *site)
{
    const struct runtime_wait *runtime = NULL;
    const char *name = NULL;
    site->kind = LOCK_OTHER;
    for (size_t i = 0, seen = 0; i < stack.depth && seen < LOCK_FRAMES && !name; i++) {
        const struct location *location = catalog_location(catalog, stack.frames[i]);
        if (location->mode != PERF_RECORD_MISC_USER)
            continue;
        const char *function = location_function(location).function ?: "";
        const struct runtime_wait *here = runtime_wait_in(function);
        runtime = here ?: runtime;
        if (runtime)
            name = here ? here->name : *function ? function : NULL;
        else if (site->kind == LOCK_OTHER)
            site->kind = kind_of_function(function);
        seen += !runtime;
    }
    if (!runtime)
        return;
    const char *locker = runtime->kind == LOCK_PARK ? find_java_locker(catalog, stack) : NULL;
    site->kind = locker ? LOCK_MUTEX : runtime->kind;
    site->name = catalog_add_name(catalog, locker ?: name ?: runtime->prefix);
}

static struct lock_site site_of(struct span_namer *namer, struct stack_id stack,
                                void (*read)(struct catalog *, struct stack, struct lock_site *))
{
    struct lock_site *site = table_get(&namer->lock_sites, &(uint64_t){stack.index});
    if (!site->kind)
        read(namer->worker->catalog, catalog_stack(namer->worker->catalog, stack), site);
    return *site;
}

static struct name_id name_of_address(struct span_namer *namer, const struct sample *sample,
                                      const struct span_mark *mark, uint64_t address)
{
    const struct address_space *space = worker_task(namer->worker, sample)->space;
    struct cached_name *entry =
        span_namer_cached(namer, mark, address, (space ? space->id : 0) << 5 | mark->lock_kind);
    if (entry->name.index)
        return entry->name;
    uint64_t offset = 0;
    const char *variable = worker_variable(namer->worker, sample, address, &offset);
    /* These two have a pair of words side by side, and wait on either. */
    if (mark->lock_kind == LOCK_CONDVAR || mark->lock_kind == LOCK_RWLOCK) {
        offset -= MIN(offset, address % 8);
        address -= address % 8;
    }
    AUTO_FREE char *name = !variable ? xasprintf("%#" PRIx64, address)
                           : offset < MAX(lock_kinds[mark->lock_kind].size, 1)
                               ? xstrdup(variable)
                               : xasprintf("%s+%#" PRIx64, variable, offset);
    return entry->name = catalog_add_name(namer->worker->catalog, name);
}

static bool is_wait(int command)
{
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
           command == FUTEX_LOCK_PI_2 || command == FUTEX_WAIT_REQUEUE_PI;
}

static bool is_release(int command)
{
    return command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET || command == FUTEX_WAKE_OP ||
           command == FUTEX_UNLOCK_PI || command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE;
}

void name_futex(struct span_namer *namer, const struct sample *sample, struct span_mark *mark,
                const uint64_t arguments[3])
{
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    int32_t awaited = (int32_t)arguments[2];
    mark->is_shared = !(arguments[1] & FUTEX_PRIVATE_FLAG);
    mark->word = hash_mix(arguments[0], mark->is_shared ? 0 : (uint32_t)sample->pid);
    mark->futex_role = is_release(command) ? FUTEX_RELEASES : FUTEX_NONE;
    mark->silent |= !is_wait(command);
    if (mark->silent)
        return;
    struct lock_site site = site_of(namer, mark->stack, read_futex_stack);
    /* A stripped libc does not name its join, which waits for a word to stop holding a thread's id.
     */
    if (site.kind == LOCK_OTHER && mark->is_shared && awaited > CONTENDED_VALUE &&
        machine_task(namer->worker->recording->machine, -1, awaited, sample->moment).pid ==
            sample->pid)
        site.kind = LOCK_JOIN;
    bool acts_as_lock = (command == FUTEX_WAIT && awaited == CONTENDED_VALUE) ||
                        command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI_2;
    mark->lock_kind = site.kind;
    mark->futex_role =
        site.kind == LOCK_OTHER && acts_as_lock ? FUTEX_CONTENDS : lock_kinds[site.kind].role;
    mark->name = site.name.index ? site.name : name_of_address(namer, sample, mark, arguments[0]);
}

/* A timeout, a signal, and a lock that was free after all are usual ends of a wait. */
bool refine_futex_exit(UNUSED struct span_namer *namer, UNUSED const struct span_binding *binding,
                       UNUSED const struct sample *sample, struct span_mark *mark)
{
    bool is_interrupted = mark->result <= -FIRST_RESTART && mark->result >= -LAST_RESTART;
    mark->futex_role = is_interrupted ? FUTEX_INTERRUPTED : FUTEX_NONE;
    mark->failed &= !is_interrupted && mark->result != -ETIMEDOUT && mark->result != -EAGAIN &&
                    mark->result != -EINTR;
    return true;
}

static bool takes_kernel_lock(const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(kernel_lock_prefixes); i++) {
        if (after_prefix(function + strspn(function, "_"), kernel_lock_prefixes[i]))
            return true;
    }
    return false;
}

static void read_kernel_stack(struct catalog *catalog, struct stack stack, struct lock_site *site)
{
    site->kind = LOCK_OTHER;
    for (size_t i = 0; i < stack.depth && !site->name.index; i++) {
        const struct location *location = catalog_location(catalog, stack.frames[i]);
        struct frame frame = location_function(location);
        if (location->mode != PERF_RECORD_MISC_KERNEL || !frame.function ||
            takes_kernel_lock(frame.function))
            continue;
        AUTO_FREE char *name = xasprintf("%s+%#" PRIx64, frame.function,
                                         location->offset + location->stepped_back - frame.start);
        site->name = catalog_add_name(catalog, name);
    }
}

static enum lock_kind kind_of_flags(uint64_t flags)
{
    bool writes = flags & TO_WRITE;
    if (flags & OF_MUTEX)
        return LOCK_MUTEX;
    if (!(flags & (TO_READ | TO_WRITE)))
        return flags & REAL_TIME ? LOCK_RT_MUTEX : flags & BY_SPINNING ? LOCK_SPIN : LOCK_SEMAPHORE;
    if (flags & BY_SPINNING)
        return writes ? LOCK_SPIN_WRITE : LOCK_SPIN_READ;
    if (flags & REAL_TIME)
        return writes ? LOCK_RT_WRITE : LOCK_RT_READ;
    if (flags & PER_CPU)
        return writes ? LOCK_PERCPU_WRITE : LOCK_PERCPU_READ;
    return writes ? LOCK_RWSEM_WRITE : LOCK_RWSEM_READ;
}

bool refine_kernel_lock(struct span_namer *namer, const struct span_binding *binding,
                        const struct sample *sample, struct span_mark *mark)
{
    /* Every CPU's idle task has the id 0. */
    if (!sample->tid)
        mark->mark.key = hash_mix(mark->mark.key, sample->cpu);
    if (mark->mark.role == MARK_END)
        return true;
    mark->lock_kind = kind_of_flags(trace_field_integer(binding->fields[1], sample->raw, 0));
    mark->name = site_of(namer, mark->stack, read_kernel_stack).name;
    if (!mark->name.index)
        mark->name = name_of_address(namer, sample, mark,
                                     trace_field_integer(binding->fields[0], sample->raw, 0));
    return true;
}
