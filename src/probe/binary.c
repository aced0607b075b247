#include "probe/binary.h"

#include <dwarf.h>
#include <errno.h>

#include "base/file.h"
#include "base/parse.h"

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
    **binary = (struct probe_binary){TAKE(absolute), file, .fd = take_fd(&fd)};
    return NULL;
}

void probe_binary_destroy(struct probe_binary *binary)
{
    if (!binary)
        return;
    dwarf_cfi_end(binary->frames);
    dwarf_end(binary->dwarf);
    elf_end(binary->debug_elf);
    elf_end(binary->elf);
    free(binary->debug_copy);
    closep(&binary->fd);
    elf_file_destroyp(&binary->debug_file);
    elf_file_destroy(binary->file);
    image_store_destroyp(&binary->store);
    warnings_deinit(&binary->warnings);
    free(binary->path);
    free(binary);
}

static const struct elf_file *debug_file(struct probe_binary *binary)
{
    static const struct image_options defaults;
    if (binary->debug_sought || elf_has_dwarf(binary->file))
        return binary->debug_file;
    binary->debug_sought = true;
    if (error_discard(image_store_create(&defaults, &binary->warnings, &binary->store)))
        return NULL;
    struct image_key key = {IMAGE_FILE, binary->path, path_base_name(binary->path),
                            binary->file->build_id};
    struct bytes bytes = image_debug_bytes(image_store_get(binary->store, &key));
    if (bytes.size)
        binary->debug_file = elf_file_create((struct mapped_file){bytes, CONTENTS_BORROWED});
    return binary->debug_file;
}

void probe_binary_functions(struct probe_binary *binary, const char *pattern,
                            struct probe_functions *functions)
{
    probe_functions_add_elf(functions, binary->file, pattern);
    if (!elf_section_of_type(binary->file, SHT_SYMTAB))
        probe_functions_add_elf(functions, debug_file(binary), pattern);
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

Dwarf *probe_binary_dwarf(struct probe_binary *binary)
{
    if (binary->dwarf_sought)
        return binary->dwarf;
    binary->dwarf_sought = true;
    elf_version(EV_CURRENT);
    binary->elf = elf_begin(binary->fd, ELF_C_READ_MMAP, NULL);
    const struct elf_file *separate = debug_file(binary);
    if (separate) {
        /* libelf writes to the headers of a file in memory when it decompresses a section. */
        struct bytes bytes = separate->contents.bytes;
        binary->debug_copy = xmemdup(bytes.data, bytes.size);
        binary->debug_elf = elf_memory(binary->debug_copy, bytes.size);
    }
    Elf *source = separate ? binary->debug_elf : binary->elf;
    binary->dwarf = source ? dwarf_begin_elf(source, DWARF_C_READ, NULL) : NULL;
    binary->frames = binary->elf ? dwarf_getcfi_elf(binary->elf) : NULL;
    return binary->dwarf;
}

bool probe_binary_frame_address(struct probe_binary *binary, uint64_t address, unsigned *base,
                                int64_t *offset)
{
    Dwarf *dwarf = probe_binary_dwarf(binary);
    AUTO_FREE Dwarf_Frame *frame = NULL;
    if (dwarf_cfi_addrframe(binary->frames, address, &frame) &&
        dwarf_cfi_addrframe(dwarf_getcfi(dwarf), address, &frame))
        return false;
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count) || count != 1 ||
        operations->atom != DW_OP_bregx)
        return false;
    *base = (unsigned)operations->number;
    *offset = (int64_t)operations->number2;
    return true;
}
