#include "probe/code/binary.h"

#include <errno.h>

#include "base/file.h"
#include "base/parse.h"
#include "image/store/store.h"

struct error *probe_binary_open(const char *path, struct probe_binary **binary)
{
    /* A link under /proc leads to a file that may have no other name here. */
    AUTO_FREE char *absolute = after_prefix(path, "/proc/") ? xstrdup(path) : realpath(path, NULL);
    AUTO_CLOSE int fd = absolute ? file_open_regular(absolute) : -1;
    if (fd < 0)
        return error_system(errno, "cannot open %s", path);
    struct elf_file *file = elf_file_open_fd(fd);
    if (!file)
        return error_create("%s is not an ELF file; name a compiled program or library", path);
    *binary = NEW(struct probe_binary);
    **binary = (struct probe_binary){TAKE(absolute), file};
    return NULL;
}

void probe_binary_destroy(struct probe_binary *binary)
{
    if (!binary)
        return;
    cfi_table_deinit(&binary->eh_frame);
    cfi_table_deinit(&binary->debug_frame);
    layout_deinit(&binary->layout);
    layout_deinit(&binary->debug_layout);
    dwarf_file_deinit(&binary->dwarf);
    elf_file_destroy(binary->file);
    image_store_destroyp(&binary->store);
    warnings_deinit(&binary->warnings);
    free(binary->path);
    free(binary);
}

/* The store knows where to look for debug files. */
static struct image *image_of(struct probe_binary *binary)
{
    static const struct image_options options = {.no_demangle = true};
    if (binary->image ||
        error_discard(image_store_create(&options, &binary->warnings, &binary->store)))
        return binary->image;
    struct image_key key = {IMAGE_FILE, binary->path, path_base_name(binary->path),
                            binary->file->build_id};
    binary->image = image_store_get(binary->store, &key);
    return binary->image;
}

/* In place of a stripped file, the store may have found the whole build in its cache. */
static const struct elf_file *debug_file(struct probe_binary *binary)
{
    if (elf_has_dwarf(binary->file) || !image_of(binary))
        return NULL;
    return image_debug_file(binary->image) ?: image_file(binary->image);
}

static const struct elf_file *file_with_dwarf(struct probe_binary *binary)
{
    return debug_file(binary) ?: binary->file;
}

void probe_binary_functions(struct probe_binary *binary, const char *pattern,
                            struct probe_functions *functions)
{
    probe_functions_add_elf(functions, binary->file, pattern);
    if (elf_section_of_type(binary->file, SHT_SYMTAB))
        return;
    const struct elf_file *debug = debug_file(binary);
    probe_functions_add_elf(functions, debug, pattern);
    if (!elf_section_of_type(debug, SHT_SYMTAB))
        probe_functions_add_go(functions, binary->file, pattern);
}

bool probe_binary_offset(const struct probe_binary *binary, uint64_t address, uint64_t *offset)
{
    vector_for_each (segment, &binary->file->segments) {
        if (segment->type == PT_LOAD && address - segment->address < segment->file_size) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}

bool probe_binary_symbol_at(struct probe_binary *binary, uint64_t address, struct symbol *symbol)
{
    uint64_t offset;
    if (!probe_binary_offset(binary, address, &offset) || !image_of(binary) ||
        !image_find_symbol(binary->image, offset, symbol))
        return false;
    symbol->start += address - offset;
    symbol->end += address - offset;
    return true;
}

Dwarf *probe_binary_dwarf(struct probe_binary *binary)
{
    if (!binary->dwarf_sought && image_of(binary)) {
        const struct elf_file *file = file_with_dwarf(binary);
        struct elf_file *shared = image_open_shared_debug_file(binary->image, file);
        if (error_discard(dwarf_file_open(&binary->dwarf, file, shared, DWARF_FOR_VARIABLES)))
            dwarf_file_deinit(&binary->dwarf);
    }
    binary->dwarf_sought = true;
    return binary->dwarf.dwarf;
}

static void load_frames(struct probe_binary *binary)
{
    binary->frames_sought = true;
    layout_init(&binary->layout, binary->file->contents.bytes);
    cfi_table_init_eh_frame(&binary->eh_frame, &binary->layout);
    layout_init(&binary->debug_layout, file_with_dwarf(binary)->contents.bytes);
    cfi_table_init_debug_frame(&binary->debug_frame, &binary->debug_layout);
}

bool probe_binary_frame_address(struct probe_binary *binary, uint64_t address, unsigned *base,
                                int64_t *offset)
{
    if (!binary->frames_sought)
        load_frames(binary);
    struct cfi_row row;
    if (!cfi_table_find_row(&binary->eh_frame, address, &row) &&
        !cfi_table_find_row(&binary->debug_frame, address, &row))
        return false;
    *base = row.cfa.base;
    *offset = row.cfa.offset;
    return !row.cfa.is_expression && row.cfa.base < ROW_REGISTERS;
}
