#include "image/dwarf/dwarf_file.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/output.h"
#include "base/parse.h"

#define HEADERS_SIZE 4096

static const struct {
    const char *name;
    bool only_for_variables;
} wanted_sections[] = {
    {"debug_info"},
    {"debug_abbrev"},
    {"debug_aranges"},
    {"debug_str"},
    {"debug_line_str"},
    {"debug_ranges"},
    {"debug_addr"},
    {"debug_str_offsets"},
    {"debug_line"},
    {"debug_rnglists"},
    {"debug_loc", .only_for_variables = true},
    {"debug_loclists", .only_for_variables = true},
    {"debug_types", .only_for_variables = true},
};

struct part {
    const char *name;
    struct packed_section packed;
    uint64_t offset;
};

static bool is_fit_for_libdw(const struct elf_file *file)
{
    vector_for_each (section, &file->sections) {
        if (section->flags & SHF_COMPRESSED || after_prefix(section->name, ".zdebug"))
            return false;
    }
    return true;
}

static const struct elf_section *find_section(const struct elf_file *file, const char *name)
{
    vector_for_each (section, &file->sections) {
        const char *rest = after_prefix(section->name, ".z");
        if (section->bytes.size && section->name[0] &&
            !strcmp(rest ? rest : section->name + 1, name))
            return section;
    }
    return NULL;
}

static uint16_t order_u16(const struct elf_file *file, uint16_t value)
{
    return load_u16(&value, file->swap);
}

static Elf64_Shdr section_header(const struct elf_file *file, uint32_t name, uint32_t type,
                                 uint64_t offset, uint64_t size)
{
    return (Elf64_Shdr){.sh_name = load_u32(&name, file->swap),
                        .sh_type = load_u32(&type, file->swap),
                        .sh_offset = load_u64(&offset, file->swap),
                        .sh_size = load_u64(&size, file->swap)};
}

/* The file header, the section headers (none, the names, the parts), and the names. */
static void write_headers(const struct elf_file *file, const struct part *parts, size_t count,
                          uint8_t *image)
{
    const uint64_t table_offset = sizeof(Elf64_Ehdr);
    const uint32_t version = EV_CURRENT;
    Elf64_Ehdr header = {.e_type = order_u16(file, ET_DYN),
                         .e_machine = order_u16(file, file->machine),
                         .e_version = load_u32(&version, file->swap),
                         .e_shoff = load_u64(&table_offset, file->swap),
                         .e_ehsize = order_u16(file, sizeof header),
                         .e_shentsize = order_u16(file, sizeof(Elf64_Shdr)),
                         .e_shnum = order_u16(file, (uint16_t)(count + 2)),
                         .e_shstrndx = order_u16(file, 1)};
    memcpy(header.e_ident, file->contents.bytes.data, EI_NIDENT);
    header.e_ident[EI_CLASS] = ELFCLASS64;
    memcpy(image, &header, sizeof header);

    Elf64_Shdr *table = (Elf64_Shdr *)(image + table_offset);
    AUTO_OUTPUT struct output names = OUTPUT_MEMORY;
    output_char(&names, '\0');
    for (size_t i = 0; i < count; i++) {
        table[i + 2] = section_header(file, (uint32_t)names.size, SHT_PROGBITS, parts[i].offset,
                                      parts[i].packed.size);
        output_char(&names, '.');
        output_bytes(&names, parts[i].name, strlen(parts[i].name) + 1);
    }
    size_t names_offset = table_offset + (count + 2) * sizeof *table;
    table[1] = section_header(file, 0, SHT_STRTAB, names_offset, names.size);
    memcpy(image + names_offset, names.data, names.size);
}

static struct error *unpack(struct dwarf_file *dwarf, const struct elf_file *file,
                            enum dwarf_use use)
{
    struct part parts[ARRAY_SIZE(wanted_sections)];
    size_t count = 0, size = HEADERS_SIZE;
    for (size_t i = 0; i < ARRAY_SIZE(wanted_sections); i++) {
        const struct elf_section *section = find_section(file, wanted_sections[i].name);
        if (!section || (wanted_sections[i].only_for_variables && use != DWARF_FOR_VARIABLES))
            continue;
        parts[count] = (struct part){wanted_sections[i].name, .offset = size};
        if (!packed_section_of(file, section, &parts[count].packed))
            return error_create("%s is damaged, or compressed in an unknown way", section->name);
        size += align_up(parts[count++].packed.size + 1, 16);
    }
    uint8_t *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return error_system(errno, "cannot make room for %zu bytes of DWARF", size);
    dwarf->unpacked = (struct mapped_file){{image, size}, CONTENTS_MAPPED};
    madvise(image, size, MADV_HUGEPAGE);
    write_headers(file, parts, count, image);
    for (const struct part *part = parts; part < parts + count; part++) {
        if (use == DWARF_FOR_FRAMES && !strcmp(part->name, "debug_line")) {
            dwarf->lines = part->packed;
            dwarf->lines_place = image + part->offset;
        } else if (!packed_section_unpack(&part->packed, image + part->offset)) {
            return error_create("the compressed section .%s is damaged", part->name);
        }
    }
    return NULL;
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static struct error *open_handle(struct dwarf_file *dwarf, const struct elf_file *file,
                                 enum dwarf_use use)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    struct bytes bytes = file->contents.bytes;
    if (!is_fit_for_libdw(file)) {
        TRY(unpack(dwarf, file, use));
        bytes = dwarf->unpacked.bytes;
    }
    dwarf->elf = elf_memory((char *)bytes.data, bytes.size);
    dwarf->dwarf = dwarf->elf ? dwarf_begin_elf(dwarf->elf, DWARF_C_READ, NULL) : NULL;
    return dwarf->dwarf ? NULL : error_create("cannot read its DWARF: %s", dwarf_errmsg(-1));
}

struct error *dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file,
                              struct elf_file *shared, enum dwarf_use use)
{
    dwarf->shared_file = shared;
    TRY(open_handle(dwarf, file, use));
    if (shared) {
        dwarf->shared = NEW(struct dwarf_file);
        TRY(open_handle(dwarf->shared, shared, use));
        dwarf_setalt(dwarf->dwarf, dwarf->shared->dwarf);
    }
    return NULL;
}

void dwarf_file_need_lines(struct dwarf_file *dwarf)
{
    if (dwarf->lines_place && !packed_section_unpack(&dwarf->lines, dwarf->lines_place))
        memset(dwarf->lines_place, 0, dwarf->lines.size);
    dwarf->lines_place = NULL;
}

void dwarf_file_deinit(struct dwarf_file *dwarf)
{
    dwarf_end(dwarf->dwarf);
    elf_end(dwarf->elf);
    mapped_file_deinit(&dwarf->unpacked);
    if (dwarf->shared)
        dwarf_file_deinit(dwarf->shared);
    free(dwarf->shared);
    elf_file_destroy(dwarf->shared_file);
    *dwarf = (struct dwarf_file){0};
}
