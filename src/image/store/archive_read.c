#include <bzlib.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/interner.h"
#include "image/store/archive.h"
#include "image/store/tar.h"

#define MOST_MEMBERS 100000
#define MOST_NAME_SIZE 65536
/* Binaries shrink about fourfold. */
#define MOST_RATIO 100
#define FREE_ALLOWANCE ((uint64_t)64 << 20)
#define MOST_UNPACKED ((uint64_t)32 << 30)
#define COPY_SIZE ((size_t)256 << 10)
#define MOST_INPUT_STEP ((size_t)1 << 30)

struct archive_reader {
    int fd;
    uint64_t size;
    struct interner keys; /* ID/LEAF */
    VECTOR(struct interval) places;
};

struct unpacker {
    bz_stream stream;
    bool started;
    struct cursor input;
    uint64_t allowance;
};

static void unpacker_deinit(struct unpacker *unpacker)
{
    if (unpacker->started)
        BZ2_bzDecompressEnd(&unpacker->stream);
    unpacker->started = false;
}

/* Gives as many of the `*size` bytes as one call of the library does. */
static struct error *unpack_some(struct unpacker *unpacker, char *data, size_t *size)
{
    bz_stream *stream = &unpacker->stream;
    if (!unpacker->started && BZ2_bzDecompressInit(stream, 0, 0) != BZ_OK)
        return error_create("there is not enough memory");
    unpacker->started = true;
    stream->next_in = (char *)unpacker->input.at;
    stream->avail_in = (unsigned)MIN(cursor_left(&unpacker->input), MOST_INPUT_STEP);
    stream->next_out = data;
    stream->avail_out = (unsigned)*size;
    int state = BZ2_bzDecompress(stream);
    unpacker->input.at = (const uint8_t *)stream->next_in;
    *size -= stream->avail_out;
    if (state == BZ_STREAM_END)
        unpacker_deinit(unpacker);
    else if (state == BZ_DATA_ERROR_MAGIC)
        return error_create("it is not a .tar.bz2 file; make one with 'stint archive'");
    else if (state != BZ_OK)
        return error_create("it is damaged; copy it again");
    else if (stream->avail_out && !cursor_left(&unpacker->input))
        return error_create("it is cut short; copy it again");
    return NULL;
}

static struct error *spend(struct unpacker *unpacker, uint64_t size)
{
    if (size > unpacker->allowance)
        return error_create("it unpacks to over %d times its size or over 32 GB, which is the "
                            "limit; if you trust it, unpack it with tar",
                            MOST_RATIO);
    unpacker->allowance -= size;
    return NULL;
}

static struct error *unpack(struct unpacker *unpacker, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t step = size - done;
        TRY(unpack_some(unpacker, (char *)data + done, &step));
        done += step;
    }
    return NULL;
}

/* A block's checksum is compared only when all of it has come out. */
static struct error *finish_stream(struct unpacker *unpacker)
{
    while (unpacker->started) {
        char rest[TAR_BLOCK];
        size_t size = sizeof rest;
        TRY(unpack_some(unpacker, rest, &size));
        TRY(spend(unpacker, size));
    }
    return NULL;
}

static uint64_t octal(const char *text, size_t size)
{
    uint64_t value = 0;
    size_t at = 0;
    while (at < size && text[at] == ' ')
        at++;
    for (; at < size && text[at] >= '0' && text[at] <= '7'; at++)
        value = value * 8 + (uint64_t)(text[at] - '0');
    return at == size || !text[at] || text[at] == ' ' ? value : UINT64_MAX / 2;
}

/* The last two parts of a member's name. */
static const char *key_in(const char *name)
{
    const char *leaf = path_base_name(name);
    const char *slash = leaf > name ? memrchr(name, '/', (size_t)(leaf - name) - 1) : NULL;
    return slash ? slash + 1 : name;
}

/* A NULL name skips the member. */
static struct error *read_member(struct archive_reader *reader, struct unpacker *unpacker,
                                 const char *name, uint64_t size)
{
    uint64_t start = align_up(reader->size, (uint64_t)getpagesize());
    if (name && lseek(reader->fd, (off_t)start, SEEK_SET) < 0)
        return error_system(errno, "cannot write to a temporary file");
    AUTO_FREE char *buffer = xmalloc(COPY_SIZE);
    for (uint64_t left = align_up(size, TAR_BLOCK); left;) {
        size_t step = MIN(left, COPY_SIZE);
        TRY(unpack(unpacker, buffer, step));
        int number = name ? write_fully(reader->fd, buffer, step) : 0;
        if (number)
            return error_advise(error_system(number, "cannot write to a temporary file"),
                                "set TMPDIR to a folder with more room");
        left -= step;
    }
    if (name && size) {
        uint32_t id = interner_add_string(&reader->keys, key_in(name));
        vector_extend(&reader->places, (size_t)id + 1);
        reader->size = start + size;
        reader->places.items[id] = (struct interval){start, reader->size};
    }
    return NULL;
}

static struct error *read_long_name(struct unpacker *unpacker, char type, uint64_t size,
                                    char **name)
{
    if (size > MOST_NAME_SIZE)
        return error_create("a member's name is longer than the limit of %d bytes", MOST_NAME_SIZE);
    AUTO_FREE char *text = xmalloc(align_up(size, TAR_BLOCK) + 1);
    TRY(unpack(unpacker, text, align_up(size, TAR_BLOCK)));
    text[size] = '\0';
    /* Attributes are lines of "LENGTH KEY=VALUE". */
    const char *path = strstr(text, " path=");
    if (type == TAR_ATTRIBUTES && !path)
        return NULL;
    free(*name);
    *name = type == TAR_LONG_NAME ? TAKE(text) : xstrndup(path + 6, strcspn(path + 6, "\n"));
    return NULL;
}

static char *name_in_header(const struct tar_header *header)
{
    /* GNU tar keeps other things where POSIX has the prefix. */
    int prefix = memcmp(header->magic, "ustar", 6) ? 0 : (int)sizeof header->prefix;
    return xasprintf("%.*s/%.*s", prefix, header->prefix, (int)sizeof header->name, header->name);
}

static struct error *read_members(struct archive_reader *reader, struct unpacker *unpacker)
{
    AUTO_FREE char *long_name = NULL;
    for (size_t count = 0; count < MOST_MEMBERS; count++) {
        struct tar_header header = {0};
        TRY(unpack(unpacker, &header, sizeof header));
        if (!header.name[0] && !header.checksum[0])
            return finish_stream(unpacker);
        if (octal(header.checksum, sizeof header.checksum) != tar_checksum(header))
            return error_create("it holds no tar file, or a damaged one; copy it again");
        uint64_t size = octal(header.size, sizeof header.size);
        TRY(spend(unpacker, size + TAR_BLOCK));
        if (header.type == TAR_LONG_NAME || header.type == TAR_ATTRIBUTES) {
            TRY(read_long_name(unpacker, header.type, size, &long_name));
        } else if (header.type == TAR_LONG_TARGET) {
            TRY(read_member(reader, unpacker, NULL, size));
        } else {
            AUTO_FREE char *name = long_name ? TAKE(long_name) : name_in_header(&header);
            bool is_file = header.type == TAR_FILE || !header.type;
            TRY(read_member(reader, unpacker, is_file ? name : NULL, size));
        }
    }
    return error_create("it has more than the limit of %d members", MOST_MEMBERS);
}

static int open_nameless_file(void)
{
    int fd;
    return error_discard(file_open_scratch(&fd)) ? memfd_create("archive", MFD_CLOEXEC) : fd;
}

struct error *archive_reader_create(struct bytes archive, const char *name,
                                    struct archive_reader **reader)
{
    CLEANUP(archive_reader_destroyp) struct archive_reader *made = NEW(struct archive_reader);
    made->fd = open_nameless_file();
    if (made->fd < 0)
        return error_system(errno, "cannot make a temporary file for %s", name);
    CLEANUP(unpacker_deinit)
    struct unpacker unpacker = {
        .input = cursor_make(archive.data, archive.size, false),
        .allowance = MIN(FREE_ALLOWANCE + (uint64_t)archive.size * MOST_RATIO, MOST_UNPACKED),
    };
    struct error *error = read_members(made, &unpacker);
    if (error)
        return error_wrap(error, "cannot read the archive %s", name);
    *reader = TAKE(made);
    return NULL;
}

struct error *archive_reader_open(const char *path, struct archive_reader **reader)
{
    CLEANUP(mapped_file_deinit) struct mapped_file file = {0};
    errno = EINVAL;
    if (!mapped_file_open(&file, path))
        return error_system(errno, "cannot open the archive %s", path);
    return archive_reader_create(file.bytes, path, reader);
}

void archive_reader_destroy(struct archive_reader *reader)
{
    if (!reader)
        return;
    closep(&reader->fd);
    interner_deinit(&reader->keys);
    vector_deinit(&reader->places);
    free(reader);
}

bool archive_reader_find(const struct archive_reader *reader, const struct build_id *id,
                         const char *leaf, struct mapped_file *contents)
{
    if (!reader)
        return false;
    char text[BUILD_ID_TEXT_SIZE];
    build_id_format_entry(id, text);
    AUTO_FREE char *key = xasprintf("%s/%s", text, leaf);
    uint32_t number;
    if (!interner_find(&reader->keys, key, strlen(key), &number))
        return false;
    struct interval place = reader->places.items[number];
    size_t size = place.until - place.from;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, reader->fd, (off_t)place.from);
    if (data != MAP_FAILED)
        *contents = (struct mapped_file){{data, size}, CONTENTS_MAPPED};
    return data != MAP_FAILED;
}
