#include "image/elf/elf_copy.h"

#include <errno.h>
#include <gelf.h>
#include <unistd.h>

#define SMALL_SECTION ((size_t)64 << 10)
#define SMALLEST_HOLE ((size_t)4 << 20)
#define COPY_STEP ((size_t)1 << 20)

static void elf_endp(Elf **elf)
{
    elf_end(*elf);
}

static bool is_named(const struct elf_section *section, const char *const *names)
{
    while (*names && strcmp(*names, section->name) != 0)
        names++;
    return *names;
}

/* Go's tables, and the record that leads to them, lie among a program's data. */
static bool has_go_tables(const struct elf_file *file, const struct elf_section *section)
{
    static const char *const names[] = {
        ".noptrdata", ".rodata", ".data.rel.ro", ".data.rel.ro.gopclntab", ".rela",
        ".rela.dyn",  NULL};
    return is_named(section, names) && elf_section_named(file, ".go.buildinfo");
}

static bool gives_names(const struct elf_file *file, const struct elf_section *section)
{
    static const char *const names[] = {".dynsym",  ".dynstr",    ".eh_frame", ".eh_frame_hdr",
                                        ".plt",     ".plt.sec",   ".rela.plt", ".rel.plt",
                                        ".plt.got", ".gopclntab", NULL};
    return !(section->flags & SHF_ALLOC) || section->size <= SMALL_SECTION ||
           is_named(section, names) || has_go_tables(file, section);
}

static bool copy_headers(Elf *from, Elf *to)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    if (!gelf_getehdr(from, &header) || !gelf_newehdr(to, gelf_getclass(from)) ||
        !gelf_update_ehdr(to, &header) || !gelf_newphdr(to, header.e_phnum))
        return false;
    for (int i = 0; i < header.e_phnum; i++) {
        if (!gelf_getphdr(from, i, &segment) || !gelf_update_phdr(to, i, &segment))
            return false;
    }
    return true;
}

static bool copy_section(const struct elf_file *file, const struct elf_section *section,
                         Elf_Scn *from, Elf_Scn *to)
{
    GElf_Shdr header;
    Elf_Data *data = elf_newdata(to);
    if (!data || !gelf_getshdr(from, &header))
        return false;
    bool is_kept = section->bytes.size && gives_names(file, section);
    header.sh_type = is_kept ? header.sh_type : SHT_NOBITS;
    data->d_buf = is_kept ? (void *)section->bytes.data : NULL;
    data->d_size = section->size;
    data->d_align = MAX(section->alignment, 1);
    return gelf_update_shdr(to, &header);
}

int elf_copy_symbols(const struct elf_file *file, int fd)
{
    struct bytes bytes = file->contents.bytes;
    elf_version(EV_CURRENT);
    CLEANUP(elf_endp) Elf *from = elf_memory((char *)bytes.data, bytes.size);
    CLEANUP(elf_endp) Elf *to = elf_begin(fd, ELF_C_WRITE, NULL);
    if (!copy_headers(from, to))
        return ENOEXEC;
    for (size_t i = 1; i < file->sections.count; i++) {
        if (!copy_section(file, &file->sections.items[i], elf_getscn(from, i), elf_newscn(to)))
            return ENOEXEC;
    }
    elf_flagelf(to, ELF_C_SET, ELF_F_PERMISSIVE);
    errno = 0;
    return elf_update(to, ELF_C_WRITE) < 0 ? errno ?: ENOEXEC : 0;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct interval *)a)->from, ((const struct interval *)b)->from);
}

static struct interval range_of(const struct elf_file *file, struct bytes part)
{
    uint64_t from = (uint64_t)(part.data - file->contents.bytes.data);
    return (struct interval){from, from + part.size};
}

/* Sorted, and they may overlap. Without section headers nothing is known to be data. */
static void list_needed_ranges(const struct elf_file *file, interval_list *ranges)
{
    static const char *const data[] = {".data", ".rodata", ".ldata", ".lrodata", NULL};
    uint64_t size = file->contents.bytes.size;
    vector_push(ranges, (struct interval){0, file->sections.count ? MIN(size, COPY_STEP) : size});
    vector_for_each (section, &file->sections) {
        if (section->bytes.size && (!is_named(section, data) || has_go_tables(file, section)))
            vector_push(ranges, range_of(file, section->bytes));
    }
    for (size_t i = 0; i < ARRAY_SIZE(file->header_tables); i++) {
        if (file->header_tables[i].size)
            vector_push(ranges, range_of(file, file->header_tables[i]));
    }
    vector_push(ranges, (struct interval){size, size});
    vector_sort(ranges, compare_starts);
}

int elf_copy_sparsely(const struct elf_file *file, int fd, uint64_t place, const atomic_bool *stop)
{
    AUTO_VECTOR interval_list ranges = {0};
    list_needed_ranges(file, &ranges);
    uint64_t at = 0;
    vector_for_each (range, &ranges) {
        at = range->from >= at + SMALLEST_HOLE ? range->from : at;
        while (at < range->until) {
            if (stop && *stop)
                return ECANCELED;
            struct bytes part = {file->contents.bytes.data + at, MIN(range->until - at, COPY_STEP)};
            ssize_t count = pwrite(fd, part.data, part.size, (off_t)(place + at));
            if (count < 0)
                return errno;
            mapped_file_evict(&file->contents, part);
            at += (uint64_t)count;
        }
    }
    return ftruncate(fd, (off_t)(place + at)) ? errno : 0;
}
