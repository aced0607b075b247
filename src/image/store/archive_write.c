#include <bzlib.h>
#include <stdio.h>
#include <time.h>

#include "base/parallel.h"
#include "image/kernel/kallsyms.h"
#include "image/store/archive.h"
#include "image/store/cache.h"
#include "image/store/jit_files.h"
#include "image/store/store.h"
#include "image/store/tar.h"

/* A bzip2 file may be several streams in a row, which lets every CPU compress one. */
#define STREAM_SIZE ((size_t)890000)
#define STREAM_ROOM (STREAM_SIZE + STREAM_SIZE / 100 + 600)
#define STREAMS_AT_ONCE 16
#define MOST_MEMBER_SIZE ((UINT64_C(1) << 33) - 1)

struct archive_writer {
    struct output *output;
    struct output plain; /* not yet compressed */
    struct {
        char *data;
        unsigned size;
    } streams[STREAMS_AT_ONCE];
    struct interner members; /* the first folder of each id, and each name, to write none twice */
    u64_table folders;
};

static void compress_stream(void *context, size_t index, UNUSED unsigned thread)
{
    struct archive_writer *writer = context;
    size_t start = index * STREAM_SIZE, size = MIN(STREAM_SIZE, writer->plain.size - start);
    writer->streams[index].data = xmalloc(STREAM_ROOM);
    writer->streams[index].size = STREAM_ROOM;
    if (BZ2_bzBuffToBuffCompress(writer->streams[index].data, &writer->streams[index].size,
                                 writer->plain.data + start, (unsigned)size, 9, 0, 0) != BZ_OK)
        memory_exhausted(STREAM_ROOM);
}

static void compress_pending(struct archive_writer *writer)
{
    size_t count = (writer->plain.size + STREAM_SIZE - 1) / STREAM_SIZE;
    parallel_for(count, compress_stream, writer);
    for (size_t i = 0; i < count; i++) {
        output_bytes(writer->output, writer->streams[i].data, writer->streams[i].size);
        free(writer->streams[i].data);
    }
    writer->plain.size = 0;
}

static void put(struct archive_writer *writer, const void *data, size_t size)
{
    for (size_t done = 0; done < size && !writer->output->failure;) {
        size_t step = MIN(size - done, STREAMS_AT_ONCE * STREAM_SIZE - writer->plain.size);
        output_bytes(&writer->plain, (const char *)data + done, step);
        done += step;
        if (writer->plain.size == STREAMS_AT_ONCE * STREAM_SIZE)
            compress_pending(writer);
    }
}

static const char zeroes[2 * TAR_BLOCK];

static void put_record(struct archive_writer *writer, enum tar_type type, const char *name,
                       const char *target, struct bytes contents)
{
    struct tar_header header = {.mode = "0000600",
                                .user = "0000000",
                                .group = "0000000",
                                .type = (char)type,
                                .magic = "ustar  "};
    memcpy(header.name, name, strnlen(name, sizeof header.name));
    memcpy(header.target, target, strnlen(target, sizeof header.target));
    snprintf(header.size, sizeof header.size, "%011" PRIo64, contents.size & MOST_MEMBER_SIZE);
    snprintf(header.time, sizeof header.time, "%011" PRIo32, (uint32_t)time(NULL));
    snprintf(header.checksum, sizeof header.checksum, "%06o", tar_checksum(header) & 0777777);
    put(writer, &header, sizeof header);
    put(writer, contents.data, contents.size);
    put(writer, zeroes, -contents.size % TAR_BLOCK);
}

static void put_long_text(struct archive_writer *writer, enum tar_type type, const char *text)
{
    if (strlen(text) >= sizeof((struct tar_header){0}).name)
        put_record(writer, type, "././@LongLink", "",
                   (struct bytes){(const uint8_t *)text, strlen(text) + 1});
}

static void put_member(struct archive_writer *writer, enum tar_type type, const char *name,
                       const char *target, struct bytes contents)
{
    uint32_t count = writer->members.count;
    if (interner_add_string(&writer->members, name) < count)
        return;
    put_long_text(writer, TAR_LONG_TARGET, target);
    put_long_text(writer, TAR_LONG_NAME, name);
    put_record(writer, type, name, target, contents);
}

/* An id has one link, so all its files go in the folder of the first path that it was seen at. */
static const char *folder_for(struct archive_writer *writer, const char *path,
                              const struct build_id *id)
{
    char text[BUILD_ID_TEXT_SIZE] = "";
    build_id_format_entry(id, text);
    struct u64_entry *folder =
        u64_table_get(&writer->folders, interner_add_string(&writer->members, text));
    if (!folder->pointer) {
        folder->pointer = cache_entry_name(path, id);
        AUTO_FREE char *link = xasprintf(".build-id/%.2s/%s", text, text + 2);
        AUTO_FREE char *target = xasprintf("../../%s", (char *)folder->pointer);
        put_member(writer, TAR_SYMBOLIC_LINK, link, target, (struct bytes){0});
    }
    return folder->pointer;
}

static bool put_entry(struct archive_writer *writer, const char *path, const struct build_id *id,
                      const char *leaf, struct bytes contents)
{
    if (!id->size || !contents.size || contents.size > MOST_MEMBER_SIZE)
        return false;
    AUTO_FREE char *name = xasprintf("%s/%s", folder_for(writer, path, id), leaf);
    put_member(writer, TAR_FILE, name, "", contents);
    return true;
}

static bool put_binary(struct archive_writer *writer, struct image *image)
{
    const struct image_key *key = &image->key;
    const char *leaf = cache_leaf_of(key->path, image_file(image));
    bool has_file = put_entry(writer, key->path, &key->build_id, leaf, image_file_bytes(image));
    bool has_debug =
        put_entry(writer, key->path, &key->build_id, "debug", image_debug_bytes(image));
    if (!has_file && !has_debug)
        return false;
    CLEANUP(elf_file_destroyp)
    struct elf_file *shared = image_open_shared_debug_file(
        image, has_debug ? image_debug_file(image) : image_file(image));
    if (shared)
        put_entry(writer, "[dwz]", &shared->build_id, "debug", shared->contents.bytes);
    CLEANUP(elf_file_destroyp) struct elf_file *package = image_open_dwarf_package(image);
    if (package)
        put_entry(writer, key->path, &key->build_id, "dwp", package->contents.bytes);
    return true;
}

static bool put_kernel_code(struct archive_writer *writer, struct image *image)
{
    const struct image_key *key = &image->key;
    const char *path = key->kind == IMAGE_KERNEL ? KERNEL_NAME : key->name;
    if (put_entry(writer, path, &key->build_id, "kallsyms", kernel_symbols_text(image)))
        return true;
    /* A module without an id is named by the kernel's list. */
    return (key->kind == IMAGE_MODULE && image->symbols_text.size) || put_binary(writer, image);
}

static bool put_jit_files(struct archive_writer *writer, struct image *image)
{
    bool whole = true;
    for (enum jit_format format = JIT_PERF_MAP; format <= JIT_DUMP; format++) {
        CLEANUP(mapped_file_deinit) struct mapped_file file = {0};
        char leaf[JIT_LEAF_SIZE];
        jit_leaf_name(image->key.pid, format, leaf);
        if (jit_open_file(image, format, &file) && file.bytes.size)
            whole &= put_entry(writer, "[jit]", &image->store->recording_id, leaf, file.bytes);
    }
    return whole;
}

static void put_image(struct archive_writer *writer, struct image *image)
{
    static bool (*const putters[IMAGE_OTHER + 1])(struct archive_writer *, struct image *) = {
        [IMAGE_FILE] = put_binary,        [IMAGE_VDSO] = put_binary,
        [IMAGE_KERNEL] = put_kernel_code, [IMAGE_MODULE] = put_kernel_code,
        [IMAGE_JIT] = put_jit_files,
    };
    if (!putters[image->key.kind] || putters[image->key.kind](writer, image))
        return;
    const char *reason = image_symbols_missing(image);
    if (!image->key.build_id.size || !reason)
        reason = "the recording has no build id to file it under";
    warnings_add(image->store->warnings, "not-archived", "%s is left out of the archive: %s",
                 image->key.path, reason);
}

struct error *archive_write(struct output *output, struct image *const *images, size_t count)
{
    struct archive_writer writer = {output, OUTPUT_MEMORY};
    for (size_t i = 0; i < count; i++)
        put_image(&writer, images[i]);
    put(&writer, zeroes, sizeof zeroes);
    compress_pending(&writer);
    vector_for_each (folder, &writer.folders)
        free(folder->pointer);
    table_deinit(&writer.folders);
    interner_deinit(&writer.members);
    output_deinit(&writer.plain);
    return output_flush(output);
}
