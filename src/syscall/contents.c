#include "syscall/contents.h"

/* The kernel's raw data ends in padding, which is zero. */
#define FOOTER_MAGIC UINT64_C(0x73746e65746e6f63)

struct footer {
    uint64_t size, magic;
};

struct piece contents_next(struct cursor *pieces)
{
    struct piece piece = {0};
    if (cursor_left(pieces) < sizeof piece.head)
        return piece;
    memcpy(&piece.head, cursor_take(pieces, sizeof piece.head), sizeof piece.head);
    const uint8_t *data = cursor_take(pieces, piece.head.size);
    piece.bytes = (struct bytes){data, data ? piece.head.size : 0};
    piece.rest = *pieces;
    return piece;
}

static struct piece find(struct bytes contents, unsigned argument, bool is_late)
{
    struct cursor pieces = cursor_make(contents.data, contents.size, false);
    struct piece piece;
    while ((piece = contents_next(&pieces)).bytes.data &&
           (piece.head.argument != argument || piece.head.is_late != is_late))
        continue;
    return piece;
}

struct piece contents_find_early(struct bytes contents, unsigned argument)
{
    return find(contents, argument, false);
}

struct piece contents_find(struct bytes contents, unsigned argument)
{
    struct piece late = find(contents, argument, true);
    return late.bytes.data ? late : find(contents, argument, false);
}

void contents_add(struct output *contents, struct piece_head head, struct bytes bytes)
{
    head.size = (uint16_t)MIN(bytes.size, UINT16_MAX);
    output_bytes(contents, &head, sizeof head);
    output_bytes(contents, bytes.data, head.size);
}

void contents_encode(struct bytes contents, struct output *raw)
{
    output_bytes(raw, contents.data, contents.size);
    output_repeat(raw, '\0', (long)(align_up(contents.size, 8) - contents.size));
    output_bytes(raw, &(struct footer){contents.size, FOOTER_MAGIC}, sizeof(struct footer));
}

struct bytes contents_decode(struct bytes raw)
{
    struct footer footer;
    if (raw.size < sizeof footer)
        return (struct bytes){0};
    size_t end = raw.size - sizeof footer;
    memcpy(&footer, raw.data + end, sizeof footer);
    if (footer.magic != FOOTER_MAGIC || footer.size > end || align_up(footer.size, 8) > end)
        return (struct bytes){0};
    return (struct bytes){raw.data + end - align_up(footer.size, 8), footer.size};
}
