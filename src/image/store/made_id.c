#include "image/store/made_id.h"

#include <endian.h>

#include "base/hash.h"

/* Recordings and caches hold these ids, so the way that they are made never changes. */
static const uint8_t mark[] = {'m', 'a', 'd', 'e'};

static void add_part(uint64_t sum[2], const struct elf_file *file, struct bytes part)
{
    if (!part.size)
        return;
    struct digest digest = digest_bytes(part.data, part.size);
    const uint64_t both[] = {sum[0], sum[1], htole64(digest.low), htole64(digest.high)};
    digest = digest_bytes(both, sizeof both);
    sum[0] = htole64(digest.low);
    sum[1] = htole64(digest.high);
    mapped_file_evict(&file->contents, part);
}

/* Data is left out, because a copy in the cache may lack it. */
struct build_id made_id_of(const struct elf_file *file)
{
    uint64_t sum[2] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(file->header_tables); i++)
        add_part(sum, file, file->header_tables[i]);
    vector_for_each (section, &file->sections) {
        if (section->flags & SHF_EXECINSTR || section->type == SHT_SYMTAB ||
            section->type == SHT_DYNSYM || section->type == SHT_STRTAB ||
            !strcmp(section->name, ".gopclntab"))
            add_part(sum, file, section->bytes);
    }
    if (!file->sections.count)
        add_part(sum, file, file->contents.bytes);
    struct build_id id = {.size = sizeof mark + sizeof sum};
    memcpy(id.bytes, mark, sizeof mark);
    memcpy(id.bytes + sizeof mark, sum, sizeof sum);
    return id;
}

bool is_made_id(const struct build_id *id)
{
    return id->size == BUILD_ID_MOST && !memcmp(id->bytes, mark, sizeof mark);
}

bool elf_is_build(const struct elf_file *file, const struct build_id *id)
{
    if (!file || file->build_id.size || !is_made_id(id))
        return file && build_id_equal(&file->build_id, id);
    struct build_id made = made_id_of(file);
    return build_id_equal(&made, id);
}
