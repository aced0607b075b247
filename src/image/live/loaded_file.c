#include "image/live/loaded_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "host/maps.h"
#include "image/elf/cfi_entry.h"

#define HEADERS_SIZE 4096
#define LARGEST_FILE (UINT64_C(1) << 30)
#define LARGEST_TABLE (UINT64_C(64) << 20)
#define LARGEST_VDSO (UINT64_C(1) << 20)
#define MOST_DESCRIPTORS 1024
#define MOST_NOTES 8

/* A file that is being put together, with each part at its offset. */
struct rebuild {
    int memory;
    uint64_t bias; /* an address in the process, less its link address */
    struct elf_file *file;
};

static int open_memory(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* A file of `size` bytes, of which the first `known` are read. The rest takes no memory yet. */
static struct elf_file *read_start(int memory, uint64_t address, size_t known, size_t size)
{
    uint8_t *data = calloc(size, 1);
    CLEANUP(mapped_file_deinit) struct mapped_file contents = {{data, size}, CONTENTS_ALLOCATED};
    if (!data || pread_fully(memory, data, known, address) != (ssize_t)known)
        return NULL;
    struct elf_file *file = elf_file_create(contents);
    contents = (struct mapped_file){0};
    return file;
}

struct elf_file *loaded_vdso_read(pid_t pid, uint64_t address, uint64_t size)
{
    AUTO_CLOSE int memory = open_memory(pid);
    return size <= LARGEST_VDSO ? read_start(memory, address, size, size) : NULL;
}

/* As far as its segment goes. */
static void read_part(const struct rebuild *rebuild, uint64_t address, uint64_t size)
{
    struct bytes place = elf_bytes_at_address(rebuild->file, address);
    if (place.size && size)
        pread_fully(rebuild->memory, (uint8_t *)place.data,
                    MIN(MIN(size, place.size), LARGEST_TABLE), rebuild->bias + address);
}

static const struct elf_segment *read_segment(const struct rebuild *rebuild, uint32_t type)
{
    const struct elf_segment *segment = elf_segment_of_type(rebuild->file, type);
    if (segment)
        read_part(rebuild, segment->address, segment->file_size);
    return segment;
}

/* glibc turns the link addresses in the dynamic segment into the process's. */
static void undo_relocation(const struct rebuild *rebuild, const struct elf_segment *dynamic)
{
    const struct elf_file *file = rebuild->file;
    struct cursor cursor =
        elf_cursor(file, bytes_slice(file->contents.bytes, dynamic->offset, dynamic->file_size));
    for (uint64_t tag; (tag = elf_word(file, &cursor)) != DT_NULL;) {
        uint8_t *place = (uint8_t *)cursor.at;
        uint64_t linked = elf_word(file, &cursor) - rebuild->bias;
        if (cursor.failed || tag == DT_STRSZ || !elf_bytes_at_address(file, linked).size)
            continue;
        if (file->wide)
            memcpy(place, &linked, sizeof linked);
        else
            memcpy(place, &(uint32_t){(uint32_t)linked}, sizeof(uint32_t));
    }
}

static void read_symbols(const struct rebuild *rebuild)
{
    const struct elf_file *file = rebuild->file;
    const struct elf_segment *dynamic = read_segment(rebuild, PT_DYNAMIC);
    if (!dynamic)
        return;
    undo_relocation(rebuild, dynamic);
    struct interval symbols = elf_dynamic_symbols(file);
    read_part(rebuild, symbols.from, symbols.until - symbols.from);
    read_part(rebuild, elf_dynamic_value(file, DT_STRTAB), elf_dynamic_value(file, DT_STRSZ));
}

static void read_unwind_tables(const struct rebuild *rebuild)
{
    const struct elf_file *file = rebuild->file;
    const struct elf_segment *segment = read_segment(rebuild, PT_GNU_EH_FRAME);
    if (!segment)
        return;
    struct cfi_section header = {
        .region = {elf_bytes_at_address(file, segment->address), segment->address},
        .word_size = file->wide ? 8 : 4};
    struct cfi_index index;
    if (!cfi_index_read(&header, &index))
        return;
    uint64_t last = 0;
    for (size_t i = 0; i < index.count; i++)
        last = MAX(last, cfi_index_at(&index, i).place);
    read_part(rebuild, index.section_address, last + sizeof(uint32_t));
    struct cursor length =
        elf_cursor(file, elf_bytes_at_address(file, index.section_address + last));
    read_part(rebuild, index.section_address + last,
              sizeof(uint32_t) + (uint64_t)cursor_u32(&length));
}

static void read_notes(const struct rebuild *rebuild)
{
    size_t count = 0;
    vector_for_each (segment, &rebuild->file->segments) {
        if (segment->type == PT_NOTE && count++ < MOST_NOTES)
            read_part(rebuild, segment->address, MIN(segment->file_size, HEADERS_SIZE));
    }
}

/* Section headers are not loaded. The result is parsed anew, as its notes have only now come. */
static struct elf_file *finish_file(struct elf_file *file)
{
    uint8_t *header = (uint8_t *)file->contents.bytes.data;
    if (file->wide)
        memset(header + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
    else
        memset(header + offsetof(Elf32_Ehdr, e_shoff), 0, sizeof(Elf32_Off));
    memcpy(header + EI_PAD, LACKS_CODE_MARK, sizeof LACKS_CODE_MARK);
    struct mapped_file contents = file->contents;
    file->contents = (struct mapped_file){0};
    return elf_file_create(contents);
}

static uint64_t loaded_size(const struct elf_file *file)
{
    uint64_t size = HEADERS_SIZE;
    vector_for_each (segment, &file->segments) {
        if (segment->type == PT_LOAD)
            size = MAX(size, segment->offset + segment->file_size);
    }
    return size;
}

static struct elf_file *read_from_memory(int memory, uint64_t start)
{
    CLEANUP(elf_file_destroyp)
    struct elf_file *headers = read_start(memory, start, HEADERS_SIZE, HEADERS_SIZE);
    const struct elf_segment *first = headers ? elf_segment_of_type(headers, PT_LOAD) : NULL;
    if (!first || headers->swap || loaded_size(headers) > LARGEST_FILE)
        return NULL;
    CLEANUP(elf_file_destroyp)
    struct elf_file *file = read_start(memory, start, HEADERS_SIZE, loaded_size(headers));
    if (!file)
        return NULL;
    struct rebuild rebuild = {
        .memory = memory, .bias = start + first->offset - first->address, .file = file};
    read_notes(&rebuild);
    read_symbols(&rebuild);
    read_unwind_tables(&rebuild);
    return finish_file(file);
}

static bool is_same_file(const struct maps_line *a, const struct maps_line *b)
{
    return a->inode == b->inode && a->major == b->major && a->minor == b->minor;
}

/* The first of the run of mappings of the file at `address`. Its inode is 0 if there is none. */
static struct maps_line find_first_mapping(pid_t pid, uint64_t address)
{
    CLEANUP(maps_reader_deinit) struct maps_reader maps;
    struct maps_line first = {0};
    maps_reader_open(&maps, pid);
    for (struct maps_line line; maps_reader_next(&maps, &line) && line.from <= address;) {
        if (line.inode && (!is_same_file(&line, &first) || first.offset))
            first = line;
        if (address < line.until)
            return line.inode ? first : line;
    }
    return (struct maps_line){0};
}

static struct elf_file *open_by_descriptor(pid_t pid, const struct maps_line *line)
{
    AUTO_FREE char *folder = xasprintf("/proc/%d/fd", pid);
    CLEANUP(string_list_deinit) string_list names = {0};
    error_discard(file_list_folder(folder, &names));
    for (size_t i = 0; i < MIN(names.count, MOST_DESCRIPTORS); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, names.items[i]);
        struct statx status;
        if (!statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &status) &&
            is_same_file(line, &(struct maps_line){.inode = status.stx_ino,
                                                   .major = status.stx_dev_major,
                                                   .minor = status.stx_dev_minor}))
            return elf_file_open(path);
    }
    return NULL;
}

struct elf_file *loaded_file_read(pid_t pid, uint64_t address)
{
    struct maps_line first = find_first_mapping(pid, address);
    /* A shared mapping may be a device's, or hold a JIT's code. */
    if (!first.inode || first.offset || first.is_shared)
        return NULL;
    AUTO_CLOSE int memory = open_memory(pid);
    return open_by_descriptor(pid, &first) ?: read_from_memory(memory, first.from);
}
