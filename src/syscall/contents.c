#include "syscall/contents.h"

#include "base/cursor.h"

/* The kernel's raw data ends in padding, which is zero. */
#define FOOTER_MAGIC UINT64_C(0x73746e65746e6f63)

struct footer {
    uint16_t sizes[SYSCALL_MOST_ARGUMENTS]; /* plus 1; 0 for what was not captured */
    uint16_t truncated, total;
    uint64_t magic;
};

void contents_encode(const struct syscall_event *event, struct output *raw)
{
    struct footer footer = {.truncated = (uint16_t)event->truncated, .magic = FOOTER_MAGIC};
    size_t start = raw->size;
    for (size_t i = 0; i < SYSCALL_MOST_ARGUMENTS; i++) {
        if (!event->contents[i].data)
            continue;
        footer.sizes[i] = (uint16_t)(event->contents[i].size + 1);
        output_bytes(raw, event->contents[i].data, event->contents[i].size);
    }
    footer.total = (uint16_t)align_up(raw->size - start, 8);
    output_repeat(raw, '\0', (long)(start + footer.total - raw->size));
    output_bytes(raw, &footer, sizeof footer);
}

void contents_decode(struct bytes raw, struct syscall_event *event)
{
    struct footer footer;
    if (raw.size < sizeof footer)
        return;
    memcpy(&footer, raw.data + raw.size - sizeof footer, sizeof footer);
    if (footer.magic != FOOTER_MAGIC || footer.total > raw.size - sizeof footer)
        return;
    struct cursor cursor =
        cursor_make(raw.data + raw.size - sizeof footer - footer.total, footer.total, false);
    event->truncated = footer.truncated;
    for (size_t i = 0; i < SYSCALL_MOST_ARGUMENTS; i++) {
        if (footer.sizes[i])
            event->contents[i] =
                (struct bytes){cursor_take(&cursor, footer.sizes[i] - 1u), footer.sizes[i] - 1u};
    }
}
