#include "image/dwarf/dwarf_file.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/output.h"
#include "base/parse.h"
#include "image/elf/relocation.h"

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
    const struct elf_section *section; /* that it is from, or NULL */
    uint64_t offset;
};

typedef VECTOR(struct part) part_list;

static bool is_fit_for_libdw(const struct elf_file *file)
{
    vector_for_each (section, &file->sections) {
        if (section->flags & SHF_COMPRESSED || after_prefix(section->name, ".zdebug"))
            return false;
    }
    return file->type != ET_REL && elf_has_dwarf(file);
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

static struct error *fill_part(struct dwarf_file *dwarf, const struct elf_file *file,
                               const struct part *part, uint8_t *place, enum dwarf_use use)
{
    if (use == DWARF_FOR_FRAMES && file->type != ET_REL && !strcmp(part->name, "debug_line")) {
        dwarf->lines = part->packed;
        dwarf->lines_place = place;
        return NULL;
    }
    if (!packed_section_unpack(&part->packed, place))
        return error_create("the compressed section .%s is damaged", part->name);
    if (part->section && file->type == ET_REL &&
        !elf_relocate(file, part->section, place, part->packed.size))
        return error_create("its section .%s has relocations of an unknown kind", part->name);
    return NULL;
}

static struct error *build_image(struct dwarf_file *dwarf, const struct elf_file *file,
                                 part_list *parts, enum dwarf_use use)
{
    size_t size = HEADERS_SIZE;
    vector_for_each (part, parts) {
        part->offset = size;
        size += align_up(part->packed.size + 1, 16);
    }
    uint8_t *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return error_system(errno, "cannot make room for %zu bytes of DWARF", size);
    dwarf->unpacked = (struct mapped_file){{image, size}, CONTENTS_MAPPED};
    madvise(image, size, MADV_HUGEPAGE);
    write_headers(file, parts->items, parts->count, image);
    vector_for_each (part, parts)
        TRY(fill_part(dwarf, file, part, image + part->offset, use));
    return NULL;
}

static struct part plain_part(const char *name, struct bytes bytes)
{
    return (struct part){.name = name, .packed = {.bytes = bytes, .size = bytes.size}};
}

static struct error *unpack(struct dwarf_file *dwarf, const struct elf_file *file,
                            enum dwarf_use use)
{
    static const uint8_t no_units[4];
    AUTO_VECTOR part_list parts = {0};
    for (size_t i = 0; i < ARRAY_SIZE(wanted_sections); i++) {
        struct part part = {.name = wanted_sections[i].name,
                            .section = find_section(file, wanted_sections[i].name)};
        if (!part.section || (wanted_sections[i].only_for_variables && use != DWARF_FOR_VARIABLES))
            continue;
        if (!packed_section_of(file, part.section, &part.packed))
            return error_create("%s is damaged, or compressed in an unknown way",
                                part.section->name);
        vector_push(&parts, part);
    }
    /* dwz may find only strings to share, and libdw refuses a file that has nothing else. */
    if (!elf_has_dwarf(file) && find_section(file, "debug_str"))
        vector_push(&parts, plain_part("debug_info", (struct bytes){no_units, sizeof no_units}));
    return build_image(dwarf, file, &parts, use);
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static struct error *begin(struct dwarf_file *dwarf, struct bytes bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    dwarf->elf = elf_memory((char *)bytes.data, bytes.size);
    dwarf->dwarf = dwarf->elf ? dwarf_begin_elf(dwarf->elf, DWARF_C_READ, NULL) : NULL;
    return dwarf->dwarf ? NULL : error_create("cannot read its DWARF: %s", dwarf_errmsg(-1));
}

static struct error *open_handle(struct dwarf_file *dwarf, const struct elf_file *file,
                                 enum dwarf_use use)
{
    if (is_fit_for_libdw(file))
        return begin(dwarf, file->contents.bytes);
    TRY(unpack(dwarf, file, use));
    return begin(dwarf, dwarf->unpacked.bytes);
}

struct error *dwarf_file_assemble(struct dwarf_file *dwarf, const struct elf_file *like,
                                  const struct dwarf_part *parts, size_t count)
{
    AUTO_VECTOR part_list present = {0};
    for (const struct dwarf_part *part = parts; part < parts + count; part++) {
        if (part->bytes.size)
            vector_push(&present, plain_part(part->name, part->bytes));
    }
    TRY(build_image(dwarf, like, &present, DWARF_FOR_VARIABLES));
    return begin(dwarf, dwarf->unpacked.bytes);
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
