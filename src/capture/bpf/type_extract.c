#include "capture/bpf/type_extract.h"

#include <errno.h>

#include "base/file.h"
#include "base/interner.h"

/* libbpf ignores a name from here on, so that an object can describe several versions of a type. */
#define VERSION_MARK "___"

struct extract {
    struct btf *kernel, *few;
    u64_table ids; /* in `few`, by those in `kernel` */
};

static void extract_deinit(struct extract *extract)
{
    btf__free(extract->kernel);
    btf__free(extract->few);
    table_deinit(&extract->ids);
}

static struct btf_type *type_of(const struct btf *types, uint32_t id)
{
    return (struct btf_type *)btf__type_by_id(types, id);
}

/* Empty for a type that is not looked up by name. */
static struct bytes name_of(const struct btf *types, uint32_t id)
{
    const struct btf_type *type = type_of(types, id);
    bool is_root = btf_is_composite(type) || btf_is_any_enum(type);
    const char *name = is_root ? btf__name_by_offset(types, type->name_off) : "";
    return (struct bytes){(const uint8_t *)name,
                          (size_t)((strstr(name, VERSION_MARK) ?: strchr(name, '\0')) - name)};
}

/* Where a type keeps the id of its part with this index. NULL past the last. */
static uint32_t *part_of(struct btf_type *type, size_t index)
{
    if (btf_is_composite(type))
        return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
    if (btf_is_array(type))
        return index > 1 ? NULL : index ? &btf_array(type)->index_type : &btf_array(type)->type;
    return !index && (btf_is_typedef(type) || btf_is_mod(type)) ? &type->type : NULL;
}

/* Gives its id among the few, or a negative error. Every pointer becomes one to void, as a field
 * behind it is looked up by the name of its own structure. */
static int copy_type(struct extract *extract, uint32_t id)
{
    const struct u64_entry *known = u64_table_find(&extract->ids, id);
    if (known || !id)
        return known ? (int)known->value : 0;
    struct btf_type *type = type_of(extract->kernel, id);
    int copy = btf_is_ptr(type) ? btf__add_ptr(extract->few, 0)
                                : btf__add_type(extract->few, extract->kernel, type);
    u64_table_get(&extract->ids, id)->value = (uint64_t)copy;
    for (size_t i = 0; copy > 0 && part_of(type, i); i++) {
        int part = copy_type(extract, *part_of(type, i));
        if (part < 0)
            return part;
        *part_of(type_of(extract->few, (uint32_t)copy), i) = (uint32_t)part;
    }
    return copy;
}

struct error *type_extract_write(const struct btf *own, int fd)
{
    CLEANUP(extract_deinit) struct extract extract = {.few = btf__new_empty()};
    if (!extract.few || !(extract.kernel = btf__load_vmlinux_btf()))
        return error_system(errno, "cannot read the kernel's types for the BPF programs");
    CLEANUP(interner_deinit) struct interner wanted = {0};
    for (uint32_t id = 1; id < btf__type_cnt(own); id++)
        interner_add(&wanted, name_of(own, id).data, name_of(own, id).size);
    for (uint32_t id = 1, count = btf__type_cnt(extract.kernel); id < count; id++) {
        struct bytes name = name_of(extract.kernel, id);
        bool is_wanted = name.size && interner_find(&wanted, name.data, name.size, &(uint32_t){0});
        int copy = is_wanted ? copy_type(&extract, id) : 0;
        if (copy < 0)
            return error_system(-copy, "cannot copy the kernel's types");
    }
    uint32_t size;
    const void *bytes = btf__raw_data(extract.few, &size);
    int failure = bytes ? write_fully(fd, bytes, size) : ENOMEM;
    return failure ? error_system(failure, "cannot copy the kernel's types") : NULL;
}
