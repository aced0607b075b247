#include "analysis/stuck/lock_owners.h"

#include <linux/futex.h>
#include <unistd.h>

#include "base/file.h"
#include "host/resident_memory.h"
#include "host/threads.h"

#define FUTEX_LOCK_PI_2 13
#define MOST_PIDS (1 << 22)
/* Of glibc's pthread_mutex_t. */
#define MUTEX_CONTENDED 2
#define MUTEX_RECURSIVE 1
#define MUTEX_KIND_BITS 0x3f3u

/* A thread by the id that it has in its own pid namespace, which is what locks hold. */
struct inner_id {
    uint64_t namespace, tid;
};

struct known_thread {
    struct inner_id key;
    struct stuck_thread *thread;
};

typedef TABLE(struct known_thread) thread_index;

/* What a lock's memory says. */
struct claim {
    uint32_t tid;
    const char *kind;
    bool is_local; /* the thread is of the same process, even if the futex is a shared one */
    bool is_sure;  /* it holds even if no such thread lives */
};

static uint64_t namespace_of(pid_t tid)
{
    return file_inode("/proc/%d/ns/pid", tid);
}

static bool is_kind(const struct stuck_thread *thread, const char *kind)
{
    return !strcmp(thread->lock.kind, kind);
}

/* The word that is waited on comes first, then the count of a recursive mutex and the owner. Other
 * locks wait for the same value, so the remaining fields must fit too. */
static struct claim claim_of_mutex(const struct stuck_thread *thread,
                                   const struct syscall_event *call, int command)
{
    uint32_t words[5];
    if (!resident_memory_read(thread->view->tid, thread->lock.address, words, sizeof words))
        return (struct claim){0};
    bool is_32_bit = syscall_arch_is_32_bit(call->arch);
    uint32_t users = words[is_32_bit ? 4 : 3], kind = words[is_32_bit ? 3 : 4];
    uint32_t awaited = (uint32_t)call->arguments[2];
    if (kind & ~MUTEX_KIND_BITS)
        return (struct claim){0};
    /* A robust mutex. */
    if (awaited & FUTEX_WAITERS && (words[0] & FUTEX_TID_MASK) == words[2])
        return (struct claim){.tid = words[2], .kind = "mutex"};
    if (awaited != MUTEX_CONTENDED || !words[0] || words[0] > MUTEX_CONTENDED || !users ||
        users > MOST_PIDS || (words[1] && (kind & 3) != MUTEX_RECURSIVE))
        return (struct claim){0};
    return (struct claim){.tid = words[2],
                          .kind = "mutex",
                          .is_sure = command == FUTEX_WAIT && is_kind(thread, "mutex")};
}

/* Readers wait on its third word and writers on its fourth. The writer that holds it is in the
 * seventh, and readers leave no trace. */
static struct claim claim_of_rwlock(const struct stuck_thread *thread,
                                    const struct syscall_event *call)
{
    uint64_t start = thread->lock.address - thread->lock.address % 8 - 8;
    uint32_t writer;
    if (syscall_arch_is_32_bit(call->arch) ||
        !resident_memory_read(thread->view->tid, start + 24, &writer, sizeof writer))
        return (struct claim){0};
    return (struct claim){.tid = writer, .kind = "rwlock"};
}

static struct claim claim_of(const struct stuck_thread *thread)
{
    const struct syscall_event *call = stuck_thread_call(thread);
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    uint32_t awaited = (uint32_t)call->arguments[2], word;
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI_2) {
        if (!resident_memory_read(thread->view->tid, thread->lock.address, &word, sizeof word))
            return (struct claim){0};
        return (struct claim){.tid = word & FUTEX_TID_MASK, .kind = "mutex", .is_sure = true};
    }
    if (is_kind(thread, "rwlock"))
        return claim_of_rwlock(thread, call);
    /* Without libc's symbols, a join has no name, and a condition variable that takes its mutex
     * again is not told from one that waits. */
    bool may_be_join = is_kind(thread, "futex") && !(call->arguments[1] & FUTEX_PRIVATE_FLAG) &&
                       awaited > MUTEX_CONTENDED && awaited <= MOST_PIDS;
    if (is_kind(thread, "join") || may_be_join)
        return (struct claim){.tid = awaited, .kind = "join", .is_local = true};
    return claim_of_mutex(thread, call, command);
}

/* A thread outside the target can be told only by an id that means the same to us. */
static void find_owner(struct stuck_thread *thread, const thread_index *index)
{
    struct claim claim = claim_of(thread);
    if (!claim.tid || claim.tid > MOST_PIDS)
        return;
    struct awaited_lock *lock = &thread->lock;
    struct inner_id id = {.namespace = namespace_of(thread->view->tid), .tid = claim.tid};
    const struct known_thread *known = table_find(index, &id);
    if (!known && id.namespace != namespace_of(getpid()))
        return;
    pid_t tid = known ? known->thread->view->tid : (pid_t)claim.tid;
    bool is_private =
        claim.is_local || stuck_thread_call(thread)->arguments[1] & FUTEX_PRIVATE_FLAG;
    bool has_exited = thread_has_ended(tid, false);
    /* After a fork, a private lock may be held by a thread that exists only in the parent. */
    bool is_foreign = is_private && thread_process(tid) != thread->view->pid;
    if ((has_exited || is_foreign) && !(claim.is_sure && thread_view_holds(thread->view)))
        return;
    lock->kind = claim.kind;
    lock->owner_tid = tid;
    lock->owner_is_gone = has_exited || is_foreign;
    lock->owner = known && !lock->owner_is_gone ? known->thread : NULL;
}

void lock_owners_find(struct stuck_thread *threads, size_t count)
{
    thread_index index = {0};
    for (size_t i = 0; i < count; i++) {
        pid_t tid = threads[i].view->tid;
        struct inner_id id = {.namespace = namespace_of(tid),
                              .tid = (uint64_t)thread_status_number(tid, "NSpid", tid)};
        table_get(&index, &id)->thread = &threads[i];
    }
    for (size_t i = 0; i < count; i++) {
        if (threads[i].lock.kind)
            find_owner(&threads[i], &index);
    }
    table_deinit(&index);
}
