/* The symbols of a program, a library or the vDSO. */
#include "base/parse.h"
#include "image/elf/decompress.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/function_ranges.h"
#include "image/store/store.h"

#define LONGEST_TRAMPOLINE 16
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

const struct go_table *binary_go_table(struct image *image)
{
    if (once_begin(&image->go_once)) {
        if (image->key.kind == IMAGE_FILE)
            go_table_init(&image->go, layout_of(image));
        once_end(&image->go_once);
    }
    return &image->go;
}

void binary_load_symbols(struct image *image)
{
    const struct elf_file *file = layout_of(image), *full = file_with_all_symbols(image);
    if (!image_file(image) && !full && !elf_section_of_type(file, SHT_DYNSYM) &&
        !binary_go_table(image)->count) {
        image->symbols_problem = image->file_problem;
        if (image->file_differs)
            warnings_add(image->store->warnings, "changed-binary",
                         "%s has changed since it was recorded, so its functions have no names; "
                         "give the original with --archive or --symfs, or record again",
                         image->key.path);
        return;
    }
    image->symbols = &image->own_symbols;
    image_announce_reading(image, elf_section_of_type(full, SHT_SYMTAB));
    elf_add_symbols(full, SHT_SYMTAB, image->symbols);
    if (!full)
        go_table_add_symbols(binary_go_table(image), image->symbols);
    elf_add_symbols(file, SHT_DYNSYM, image->symbols);
    elf_add_plt_symbols(file, image->symbols);
    symbol_table_finish(image->symbols);
    progress_erase(image->store->options.progress);
    image->stripped = !full;
    if (image->stripped && file->lacks_code)
        image->symbols_problem = "its file was gone, and memory has only the exported names; "
                                 "record as root, or give the file with --symfs";
    else if (image->stripped && image->key.kind == IMAGE_VDSO)
        image->symbols_problem = "the vDSO has only its exported names; install the kernel's debug "
                                 "symbols for the others";
    else if (image->stripped && *(getenv("DEBUGINFOD_URLS") ?: "") &&
             !image->store->options.offline)
        image->symbols_problem =
            "it is stripped, and no debuginfod server gave its symbols; install "
            "them (the -dbgsym or -debuginfo package), or build it with them";
    else if (image->stripped)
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

static bool is_trampoline_name(const char *name)
{
    return after_prefix(name, "__restore") || ends_with(name, "sigreturn") ||
           !strcmp(name, "__start_context") || after_prefix(name, "runtime.systemstack_switch");
}

/* glibc's for signals, where the library is stripped: mov $15,%rax; syscall. */
static bool find_nameless_trampoline(struct image *image, uint64_t address, struct symbol *symbol)
{
    static const char code[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
    const size_t size = sizeof code - 1;
    const struct elf_file *file = layout_of(image);
    struct bytes near = elf_bytes_at_address(file, address - size);
    const uint8_t *found = file->machine == EM_X86_64 && near.size
                               ? memmem(near.data, MIN(near.size, 2 * size + 1), code, size)
                               : NULL;
    if (found) {
        uint64_t start = address - size + (uint64_t)(found - near.data);
        *symbol = (struct symbol){.start = start, .end = start + size, .name = "__restore_rt"};
    }
    return found;
}

/* A signal handler or a coroutine returns to the first byte of a trampoline, and a return address
 * is looked up by the byte before it. So that byte is the trampoline's too, unless a function has
 * it. */
static bool find_function(struct image *image, uint64_t address, struct symbol *symbol)
{
    bool found = find_at_address(image, address, symbol);
    if (found && !(symbol->made_up && symbol->end - symbol->start <= LONGEST_TRAMPOLINE))
        return true;
    struct symbol next;
    if (symbol_table_find(image->symbols, address + 1, &next, NULL) &&
        is_trampoline_name(next.name)) {
        *symbol = next;
        return true;
    }
    return find_nameless_trampoline(image, address, symbol) || found;
}

bool binary_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol)
{
    uint64_t address;
    if (!image->symbols || !binary_link_address(image, offset, &address) ||
        !find_function(image, address, symbol))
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

bool image_mapping_link_address(struct image *image, uint64_t offset, uint64_t *link_address)
{
    const struct elf_file *file = layout_of(image);
    for (size_t i = 0; file && i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            offset < segment->offset + segment->file_size) {
            *link_address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}
