#include "import/content.h"

#include <errno.h>

#include "base/file.h"

#define PIECE_SIZE ((size_t)128 << 10)
#define UNPACKED_PIECE_SIZE ((size_t)256 << 10)
#define GZIP_MAGIC "\x1f\x8b"
#define GZIP_ONLY (16 + MAX_WBITS)

bool is_gzip(struct bytes head)
{
    return head.size >= strlen(GZIP_MAGIC) && !memcmp(head.data, GZIP_MAGIC, strlen(GZIP_MAGIC));
}

static size_t read_file(struct content *content, void *buffer, size_t size)
{
    ssize_t count = content->fd < 0 ? 0 : read_fully(content->fd, buffer, size);
    if (count < 0)
        content->problem = strerror(errno);
    return (size_t)MAX(count, 0);
}

/* Whether there are stored bytes to use. */
static bool refill(struct content *content)
{
    z_stream *zlib = &content->zlib;
    if (!zlib->avail_in) {
        content->stored.size = 0;
        zlib->next_in = (Bytef *)output_reserve(&content->stored, PIECE_SIZE);
        zlib->avail_in = (uInt)read_file(content, zlib->next_in, PIECE_SIZE);
    }
    return zlib->avail_in;
}

void content_init_parts(struct content *content, struct bytes head, int fd)
{
    *content = (struct content){.fd = fd, .stored = OUTPUT_MEMORY};
    output_bytes(&content->stored, head.data, head.size);
    content->zlib.next_in = (Bytef *)content->stored.data;
    content->zlib.avail_in = (uInt)head.size;
    content->is_gzip =
        refill(content) && is_gzip((struct bytes){content->zlib.next_in, content->zlib.avail_in});
    if (content->is_gzip && inflateInit2(&content->zlib, GZIP_ONLY) != Z_OK)
        memory_exhausted(PIECE_SIZE);
}

void content_init(struct content *content, const struct stream *stream)
{
    if (stream->seekable)
        lseek(stream->fd, 0, SEEK_SET);
    content_init_parts(content,
                       (struct bytes){stream->head, stream->seekable ? 0 : stream->file_size},
                       stream->fd);
}

/* Files that were joined are one member after another. */
static void unpack(struct content *content)
{
    int status = inflate(&content->zlib, Z_NO_FLUSH);
    content->in_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(&content->zlib);
    else if (status != Z_OK)
        content->problem =
            status == Z_BUF_ERROR ? "its gzip data is cut off" : "its gzip data is damaged";
}

static void copy(z_stream *zlib)
{
    uInt size = MIN(zlib->avail_in, zlib->avail_out);
    zlib->next_out = mempcpy(zlib->next_out, zlib->next_in, size);
    zlib->avail_out -= size;
    zlib->next_in += size;
    zlib->avail_in -= size;
}

size_t content_read(struct content *content, struct output *output, size_t size)
{
    z_stream *zlib = &content->zlib;
    zlib->next_out = (Bytef *)output_reserve(output, size);
    zlib->avail_out = (uInt)size;
    while (zlib->avail_out && !content->problem && (refill(content) || content->in_member)) {
        if (content->is_gzip)
            unpack(content);
        else
            copy(zlib);
    }
    output->size += size - zlib->avail_out;
    return size - zlib->avail_out;
}

bool content_read_on(struct content *content, struct output *buffer, size_t used)
{
    buffer->size -= used;
    if (buffer->size)
        memmove(buffer->data, buffer->data + used, buffer->size);
    return content_read(content, buffer, UNPACKED_PIECE_SIZE);
}

void content_deinit(struct content *content)
{
    if (content->is_gzip)
        inflateEnd(&content->zlib);
    output_deinit(&content->stored);
}
