/* The symbols of a program, a library or the vDSO. */
#include "image/elf/decompress.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/function_ranges.h"
#include "image/store/store.h"

#define MOST_MINI_DEBUG_SIZE ((size_t)512 << 20)

/* The binary, or the debug file that stands in for it. */
static const struct elf_file *layout_of(struct image *image)
{
    const struct elf_file *file = image_file(image);
    return file ? file : image_debug_file(image);
}

/* MiniDebugInfo: a compressed ELF file with the functions that .dynsym lacks. */
static struct elf_file *open_mini_debug(const struct elf_file *file)
{
    const struct elf_section *section = elf_section_named(file, ".gnu_debugdata");
    struct mapped_file contents;
    if (!section || !decompress_xz(section->bytes, MOST_MINI_DEBUG_SIZE, &contents))
        return NULL;
    return elf_file_create(contents);
}

static const struct elf_file *file_with_all_symbols(struct image *image)
{
    const struct elf_file *file = image_file(image);
    if (elf_section_of_type(file, SHT_SYMTAB))
        return file;
    const struct elf_file *debug = image_debug_file(image);
    if (elf_section_of_type(debug, SHT_SYMTAB))
        return debug;
    image->mini_debug = open_mini_debug(layout_of(image));
    return image->mini_debug;
}

void binary_load_symbols(struct image *image)
{
    const struct elf_file *file = layout_of(image), *full = file_with_all_symbols(image);
    if (!image_file(image) && !full && !elf_section_of_type(file, SHT_DYNSYM)) {
        image->symbols_problem = image->file_problem;
        if (image->file_differs)
            warnings_add(image->store->warnings, "changed-binary",
                         "%s has changed since it was recorded, so its functions have no names; "
                         "give the original with --archive or --symfs, or record again",
                         image->key.path);
        return;
    }
    image->symbols = &image->own_symbols;
    elf_add_symbols(full, SHT_SYMTAB, image->symbols);
    elf_add_symbols(file, SHT_DYNSYM, image->symbols);
    elf_add_plt_symbols(file, image->symbols);
    symbol_table_finish(image->symbols);
    image->stripped = !full;
    if (image->stripped && image->key.kind == IMAGE_FILE)
        image->symbols_problem = "it is stripped; install its debug symbols (the -dbgsym or "
                                 "-debuginfo package), or set DEBUGINFOD_URLS";
}

static bool find_range(struct image *image, uint64_t address, struct interval *range,
                       const char **name)
{
    if (once_begin(&image->ranges_once)) {
        image->ranges = function_ranges_create(layout_of(image), image->key.name);
        once_end(&image->ranges_once);
    }
    return image->ranges && function_ranges_find(image->ranges, address, range, name);
}

static bool find_at_address(struct image *image, uint64_t address, struct symbol *symbol)
{
    bool unsized = false;
    bool found = symbol_table_find(image->symbols, address, symbol, &unsized);
    if (found && !(unsized && image->stripped))
        return true;
    /* With most symbols gone, the distance to the next says nothing of a symbol's size. */
    struct interval range;
    const char *name;
    if (!find_range(image, address, &range, &name) || (found && range.from <= symbol->start))
        return found;
    *symbol = (struct symbol){range.from, range.until, name, true};
    return true;
}

bool binary_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol)
{
    uint64_t address;
    if (!image->symbols || !binary_link_address(image, offset, &address) ||
        !find_at_address(image, address, symbol))
        return false;
    symbol->start += offset - address;
    symbol->end += offset - address;
    return true;
}

bool binary_link_address(struct image *image, uint64_t offset, uint64_t *link_address)
{
    const struct elf_file *file = layout_of(image);
    const struct elf_segment *segment = file ? elf_segment_at_offset(file, offset) : NULL;
    if (segment)
        *link_address = offset - segment->offset + segment->address;
    return segment;
}
