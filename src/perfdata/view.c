#include "perfdata/view.h"

#include <sys/mman.h>
#include <sys/resource.h>

#define SMALLEST_VIEW ((uint64_t)4 << 20)
/* The most that one page fault maps: a page table's worth, or a huge page. */
#define STRETCH ((uintptr_t)2 << 20)

struct bytes view_open(int fd, uint64_t size)
{
    struct rlimit limit;
    if (size < SMALLEST_VIEW || sizeof(size_t) < sizeof size || getrlimit(RLIMIT_AS, &limit) ||
        limit.rlim_cur != RLIM_INFINITY)
        return (struct bytes){0};
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    return data == MAP_FAILED ? (struct bytes){0} : (struct bytes){data, size};
}

void view_close(struct bytes *view)
{
    if (view->size)
        munmap((void *)view->data, view->size);
    *view = (struct bytes){0};
}

static void release(struct bytes stretch)
{
    if (stretch.size)
        madvise((void *)stretch.data, stretch.size, MADV_DONTNEED);
}

static void note_stretch(struct view_trail *trail, struct bytes stretch)
{
    for (size_t i = 0; i < ARRAY_SIZE(trail->stretches); i++) {
        if (trail->stretches[i].data == stretch.data)
            return;
    }
    release(trail->stretches[trail->oldest]);
    trail->stretches[trail->oldest] = stretch;
    trail->oldest = (trail->oldest + 1) % ARRAY_SIZE(trail->stretches);
}

const uint8_t *view_at(struct bytes view, uint64_t position, size_t size, struct view_trail *trail)
{
    const uint64_t lead = (uintptr_t)view.data % STRETCH;
    for (uint64_t at = (lead + position) / STRETCH * STRETCH; at < lead + position + size;
         at += STRETCH) {
        uint64_t start = MAX(at, lead) - lead, end = MIN(at + STRETCH - lead, view.size);
        note_stretch(trail, (struct bytes){view.data + start, end - start});
    }
    return view.data + position;
}

void view_trail_release(struct view_trail *trail)
{
    for (size_t i = 0; i < ARRAY_SIZE(trail->stretches); i++)
        release(trail->stretches[i]);
    *trail = (struct view_trail){0};
}
