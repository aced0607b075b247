#include "capture/sample/rings.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/parallel.h"
#include "capture/sample/sampling.h"

static void unmap_all(struct rings *rings)
{
    vector_for_each (ring, &rings->list) {
        if (ring->page)
            munmap(TAKE(ring->page), ring->size + rings->page_size);
    }
}

/* 0, or an errno. */
static int map_all(struct rings *rings)
{
    vector_for_each (ring, &rings->list) {
        ring->size = ring->is_minor ? MIN(rings->size, RING_FOR_SAMPLES) : rings->size;
        void *page = mmap(NULL, ring->size + rings->page_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                          rings->events->descriptors.items[ring->watched].fd, 0);
        if (page == MAP_FAILED)
            return errno;
        ring->page = page;
    }
    return 0;
}

struct error *rings_map(struct rings *rings, const struct event_set *events,
                        const int_list *sampled, size_t size)
{
    *rings = (struct rings){.page_size = (size_t)getpagesize(),
                            .size = size,
                            .events = events,
                            .joined = xmalloc(RECORD_LARGEST)};
    AUTO_VECTOR int_list owners = {0}; /* by CPU, plus 1 */
    vector_for_each (descriptor, &events->descriptors) {
        vector_extend(&owners, (size_t)descriptor->cpu + 1);
        if (owners.items[descriptor->cpu])
            continue;
        owners.items[descriptor->cpu] = descriptor->fd + 1;
        vector_push(&rings->list,
                    (struct ring){.is_minor = !int_list_contains(sampled, descriptor->cpu),
                                  .cpu = descriptor->cpu,
                                  .watched = (size_t)(descriptor - events->descriptors.items)});
        vector_push(&rings->polls, (struct pollfd){descriptor->fd, POLLIN});
    }
    vector_extend(&rings->polls, rings->list.count + 1);
    for (int cause; (cause = map_all(rings)); rings->size /= 2) {
        unmap_all(rings);
        if ((cause != EPERM && cause != ENOMEM) || rings->size <= rings->page_size)
            return error_advise(error_system(cause, "cannot map the kernel's buffers"), "%s",
                                cause == EPERM ? "raise the limit on locked memory with 'ulimit -l'"
                                               : "try a smaller -m");
    }
    vector_for_each (descriptor, &events->descriptors) {
        int owner = owners.items[descriptor->cpu] - 1;
        if (descriptor->fd != owner && ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, owner))
            return error_advise(
                error_system(errno, "cannot give the events of CPU %d one buffer", descriptor->cpu),
                "record them separately");
    }
    return NULL;
}

/* A descriptor whose thread has exited is always ready, so another one of that CPU takes over. */
static int watch_next(const struct rings *rings, struct ring *ring)
{
    while (++ring->watched < rings->events->descriptors.count) {
        const struct event_descriptor *descriptor =
            &rings->events->descriptors.items[ring->watched];
        if (descriptor->cpu == ring->cpu)
            return descriptor->fd;
    }
    return -1;
}

void rings_wait(struct rings *rings, int other_fd, uint64_t timeout_ns)
{
    *vector_last(&rings->polls) = (struct pollfd){other_fd, POLLIN};
    struct timespec timeout = timespec_of(timeout_ns);
    if (ppoll(rings->polls.items, rings->polls.count, &timeout, NULL) <= 0)
        return;
    for (size_t i = 0; i < rings->list.count; i++) {
        if (rings->polls.items[i].revents & (POLLHUP | POLLERR))
            rings->polls.items[i].fd = watch_next(rings, &rings->list.items[i]);
    }
}

static void begin_drain(struct rings *rings, struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    ring->tail = ring->page->data_tail;
    rings->were_full |= ring->head - ring->tail + RECORD_LARGEST >= ring->size;
}

/* The ring's next record, valid until the next call; false if it has none. */
static ALWAYS_INLINE bool peek(struct rings *rings, struct ring *ring, struct record *record)
{
    if (ring->tail >= ring->head)
        return false;
    const uint8_t *data = (const uint8_t *)ring->page + rings->page_size;
    size_t offset = ring->tail & (ring->size - 1), before_end = ring->size - offset;
    *record = record_at(data + offset, false);
    if (UNLIKELY(record->size < RECORD_HEADER_SIZE)) {
        ring->tail = ring->head;
        return false;
    }
    if (UNLIKELY(record->size > before_end)) {
        memcpy(rings->joined, record->data, before_end);
        memcpy(rings->joined + before_end, data, record->size - before_end);
        record->data = rings->joined;
    }
    return true;
}

static void give_room_back(struct ring *ring)
{
    ring->released = ring->tail;
    __atomic_store_n(&ring->page->data_tail, ring->tail, __ATOMIC_RELEASE);
}

/* The kernel gets its room back as we go. */
static ALWAYS_INLINE void pass(struct ring *ring, struct record record)
{
    ring->tail += record.size;
    if (ring->tail - ring->released > ring->size / 16)
        give_room_back(ring);
}

void rings_drain(struct rings *rings, void (*take)(void *context, struct record record),
                 void *context)
{
    vector_for_each (ring, &rings->list) {
        begin_drain(rings, ring);
        for (struct record record; peek(rings, ring, &record); pass(ring, record))
            take(context, record);
        give_room_back(ring);
    }
}

/* The ring whose next record comes first, and in `*second_time` when another's does. */
static struct ring *earliest_ring(struct rings *rings, uint64_t *second_time)
{
    struct ring *first = rings->list.items;
    *second_time = UINT64_MAX;
    for (struct ring *ring = first + 1; ring < rings->list.items + rings->list.count; ring++) {
        *second_time = MIN(*second_time, MAX(ring->next_time, first->next_time));
        first = ring->next_time < first->next_time ? ring : first;
    }
    return first;
}

void rings_drain_in_order(struct rings *rings, const struct event_table *events, uint64_t until,
                          void (*take)(void *context, struct record record, int cpu), void *context)
{
    vector_for_each (ring, &rings->list) {
        begin_drain(rings, ring);
        ring->next_time = ring->tail < ring->head ? 0 : UINT64_MAX;
    }
    uint64_t second_time;
    for (struct ring *ring; (ring = earliest_ring(rings, &second_time))->next_time < until;) {
        for (struct record record;; pass(ring, record)) {
            ring->next_time = peek(rings, ring, &record) ? record_time(events, record) : UINT64_MAX;
            if (ring->next_time > second_time || ring->next_time >= until)
                break;
            take(context, record, ring->cpu);
        }
    }
    vector_for_each (ring, &rings->list)
        give_room_back(ring);
}

void rings_deinit(struct rings *rings)
{
    unmap_all(rings);
    vector_deinit(&rings->list);
    vector_deinit(&rings->polls);
    free(TAKE(rings->joined));
}
