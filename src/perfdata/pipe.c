#include "perfdata/pipe.h"

#include <errno.h>

#include "base/file.h"
#include "base/output.h"

#define PIECE_SIZE ((size_t)128 << 10)

/* Appends what has arrived, which is nothing only at the end. */
static struct error *read_more(int fd, struct output *bytes, bool *ended)
{
    ssize_t count;
    while ((count = read(fd, output_reserve(bytes, PIECE_SIZE), PIECE_SIZE)) < 0) {
        if (errno != EINTR)
            return error_system(errno, "cannot read the pipe");
    }
    bytes->size += (size_t)count;
    *ended = !count;
    return NULL;
}

static struct error *copy_to_scratch(struct stream *stream, struct output *piece)
{
    AUTO_CLOSE int scratch = -1;
    TRY(file_open_scratch(&scratch));
    for (bool ended = false; !ended;) {
        int failure = write_fully(scratch, piece->data, piece->size);
        if (failure)
            return error_advise(error_system(failure, "cannot copy the pipe to a temporary file"),
                                "name the file with -i, or set TMPDIR");
        stream->file_size += piece->size;
        piece->size = 0;
        TRY(read_more(stream->fd, piece, &ended));
    }
    closep(&stream->fd);
    stream->fd = take_fd(&scratch);
    stream->seekable = true;
    stream->end = stream->file_size;
    return NULL;
}

/* Whether the records from `*at` on lead to what was captured. stint has a seal before that. */
static bool reaches_data(struct bytes head, size_t *at, bool swap)
{
    while (*at + RECORD_HEADER_SIZE <= head.size) {
        struct record record = record_at(head.data + *at, swap);
        if (record.size < RECORD_HEADER_SIZE || record.size > head.size - *at)
            return false;
        if (record_is_captured(record.type))
            return true;
        struct cursor body = record_body(record, swap);
        *at += record.size + (record.type == RECORD_TRACING_DATA ? (size_t)cursor_u32(&body) : 0);
    }
    return false;
}

static bool has_seal_after(struct bytes head, size_t searched)
{
    size_t from = searched - MIN(searched, 2 * SEAL_RECORD_SIZE + SEAL_LARGEST_BLOCK);
    return seal_search((struct bytes){head.data + from, head.size - from}, from, &(uint64_t){0});
}

static struct output take_head(struct stream *stream)
{
    struct output head = OUTPUT_MEMORY;
    if (stream->head)
        output_bytes(&head, stream->head, stream->file_size);
    free(TAKE(stream->head));
    stream->file_size = 0;
    return head;
}

static void put_head(struct stream *stream, const struct output *head)
{
    stream->file_size = head->size;
    stream->head = xmemdup(head->data, head->size);
}

struct error *pipe_extend_head(struct stream *stream, size_t size)
{
    AUTO_OUTPUT struct output head = take_head(stream);
    for (bool ended = false; !ended && head.size < size;)
        TRY(read_more(stream->fd, &head, &ended));
    put_head(stream, &head);
    return NULL;
}

struct error *pipe_read_ahead(struct stream *stream)
{
    TRY(pipe_extend_head(stream, PIPE_HEADER_SIZE));
    AUTO_OUTPUT struct output head = take_head(stream);
    bool ended = head.size < PIPE_HEADER_SIZE, swap = false;
    bool known = !ended && header_has_magic((const uint8_t *)head.data, &swap);
    if (known && load_u64(head.data + 8, swap) != PIPE_HEADER_SIZE)
        return copy_to_scratch(stream, &head);
    for (size_t walked = PIPE_HEADER_SIZE, searched = 0;
         !ended && head.size < SEAL_SEARCH_WITHOUT_HEADER;) {
        struct bytes bytes = output_contents(&head);
        if (has_seal_after(bytes, searched) || (known && reaches_data(bytes, &walked, swap)))
            break;
        searched = head.size;
        TRY(read_more(stream->fd, &head, &ended));
    }
    put_head(stream, &head);
    return NULL;
}
