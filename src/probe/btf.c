#include "probe/btf.h"

#include <linux/btf.h>

#include "base/cursor.h"
#include "base/file.h"

#define LARGEST_FILE ((size_t)256 << 20)
#define DEEPEST 32
/* Newer than some headers that we build with. */
enum {
    KIND_FLOAT = 16,
    KIND_DECLARATION_TAG,
    KIND_TYPE_TAG,
    KIND_ENUM64
};

/* A module's types and strings are numbered on from the kernel's. */
struct kernel_types {
    VECTOR(const struct btf_type *) types;
    VECTOR(char) strings;
    string_list files;
};

static const struct btf_type void_type;

/* What follows a type's header: a fixed part, and a part for each item. */
static const struct {
    uint8_t fixed, each;
} trailers[] = {
    [BTF_KIND_INT] = {4, 0},    [BTF_KIND_ARRAY] = {12, 0},   [BTF_KIND_STRUCT] = {0, 12},
    [BTF_KIND_UNION] = {0, 12}, [BTF_KIND_ENUM] = {0, 8},     [BTF_KIND_FUNC_PROTO] = {0, 8},
    [BTF_KIND_VAR] = {4, 0},    [BTF_KIND_DATASEC] = {0, 12}, [KIND_DECLARATION_TAG] = {4, 0},
    [KIND_ENUM64] = {0, 12},
};

static bool add_file(struct kernel_types *types, const char *name)
{
    AUTO_FREE char *path = xasprintf("/sys/kernel/btf/%s", name);
    char *data;
    size_t size;
    if (error_discard(file_read(path, LARGEST_FILE, &data, &size)))
        return false;
    vector_push(&types->files, data);
    const struct btf_header *header = (const void *)data;
    if (size < sizeof *header || header->magic != BTF_MAGIC ||
        (uint64_t)header->hdr_len + header->type_off + header->type_len > size ||
        (uint64_t)header->hdr_len + header->str_off + header->str_len > size)
        return false;
    size_t before = types->strings.count;
    vector_reserve(&types->strings, before + header->str_len + 1);
    memcpy(types->strings.items + before, data + header->hdr_len + header->str_off,
           header->str_len);
    types->strings.count += header->str_len;
    types->strings.items[types->strings.count] = '\0';

    struct cursor cursor =
        cursor_make(data + header->hdr_len + header->type_off, header->type_len, false);
    while (cursor_left(&cursor)) {
        const struct btf_type *type = (const void *)cursor_take(&cursor, sizeof *type);
        if (!type || BTF_INFO_KIND(type->info) >= ARRAY_SIZE(trailers))
            return false;
        unsigned kind = BTF_INFO_KIND(type->info);
        cursor_take(&cursor,
                    trailers[kind].fixed + trailers[kind].each * BTF_INFO_VLEN(type->info));
        vector_push(&types->types, type);
    }
    return !cursor.failed;
}

struct kernel_types *kernel_types_load(const char *module)
{
    CLEANUP(kernel_types_destroyp) struct kernel_types *types = NEW(struct kernel_types);
    vector_push(&types->types, &void_type);
    return add_file(types, "vmlinux") && (!module || add_file(types, module)) ? TAKE(types) : NULL;
}

void kernel_types_destroy(struct kernel_types *types)
{
    vector_deinit(&types->types);
    vector_deinit(&types->strings);
    string_list_deinit(&types->files);
    free(types);
}

static const struct btf_type *type_at(const struct kernel_types *types, uint64_t id)
{
    return id < types->types.count ? types->types.items[id] : &void_type;
}

static const char *string_at(const struct kernel_types *types, uint32_t offset)
{
    return offset < types->strings.count ? types->strings.items + offset : "";
}

static bool is_qualifier(unsigned kind)
{
    return kind == BTF_KIND_CONST || kind == BTF_KIND_VOLATILE || kind == BTF_KIND_RESTRICT ||
           kind == KIND_TYPE_TAG;
}

static struct type_shape shape_within(const struct kernel_types *types, uint64_t id, int depth)
{
    const struct btf_type *type = depth < DEEPEST ? type_at(types, id) : &void_type;
    unsigned kind = BTF_INFO_KIND(type->info);
    if (is_qualifier(kind) || kind == BTF_KIND_TYPEDEF)
        return shape_within(types, type->type, depth + 1);
    switch (kind) {
    case BTF_KIND_INT:
        return (struct type_shape){SHAPE_INTEGER, type->size,
                                   BTF_INT_ENCODING(*(const uint32_t *)(type + 1)) &
                                       BTF_INT_SIGNED};
    case BTF_KIND_ENUM:
    case KIND_ENUM64:
        return (struct type_shape){SHAPE_INTEGER, type->size, BTF_INFO_KFLAG(type->info)};
    case BTF_KIND_PTR:
        return (struct type_shape){SHAPE_POINTER, sizeof(void *), .target = type->type};
    case BTF_KIND_ARRAY: {
        const struct btf_array *array = (const void *)(type + 1);
        uint64_t size = shape_within(types, array->type, depth + 1).size * array->nelems;
        return (struct type_shape){SHAPE_ARRAY, size, .target = array->type};
    }
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
        return (struct type_shape){SHAPE_RECORD, type->size, .target = id};
    default:
        return (struct type_shape){SHAPE_OTHER};
    }
}

static struct type_shape shape_of(void *context, uint64_t id)
{
    return shape_within(context, id, 0);
}

static bool member_within(const struct kernel_types *types, uint64_t record, const char *name,
                          struct type_member *found, int depth)
{
    const struct btf_type *type = type_at(types, record);
    const struct btf_member *member = (const void *)(type + 1);
    bool packed = BTF_INFO_KFLAG(type->info);
    for (unsigned left = BTF_INFO_VLEN(type->info); left && depth < DEEPEST; left--, member++) {
        uint64_t offset = packed ? BTF_MEMBER_BIT_OFFSET(member->offset) : member->offset;
        if (member->name_off && !strcmp(string_at(types, member->name_off), name)) {
            *found = (struct type_member){member->type, offset,
                                          packed ? BTF_MEMBER_BITFIELD_SIZE(member->offset) : 0};
            return true;
        }
        struct type_shape inner = shape_within(types, member->name_off ? 0 : member->type, 0);
        if (inner.kind == SHAPE_RECORD &&
            member_within(types, inner.target, name, found, depth + 1)) {
            found->bit_offset += offset;
            return true;
        }
    }
    return false;
}

static bool find_member(void *context, uint64_t record, const char *name, struct type_member *found)
{
    return member_within(context, record, name, found, 0);
}

static void write_name(void *context, uint64_t id, struct output *output)
{
    const struct btf_type *type = type_at(context, id);
    long stars = 0;
    for (int depth = 0; depth < DEEPEST; depth++, type = type_at(context, type->type)) {
        if (BTF_INFO_KIND(type->info) == BTF_KIND_PTR)
            stars++;
        else if (!is_qualifier(BTF_INFO_KIND(type->info)))
            break;
    }
    unsigned kind = BTF_INFO_KIND(type->info);
    output_string(output, kind == BTF_KIND_STRUCT       ? "struct "
                          : kind == BTF_KIND_UNION      ? "union "
                          : kind == BTF_KIND_ENUM       ? "enum "
                          : kind == BTF_KIND_FUNC_PROTO ? "(function_type)"
                          : kind                        ? ""
                                                        : "void");
    output_string(output, string_at(context, type->name_off));
    output_repeat(output, '*', stars);
}

static const struct type_reader btf_reader = {shape_of, find_member, write_name};

static const struct btf_type *find_prototype(const struct kernel_types *types, const char *function)
{
    const struct btf_type *found = NULL;
    vector_for_each (each, &types->types) {
        const struct btf_type *type = *each;
        if (BTF_INFO_KIND(type->info) != BTF_KIND_FUNC ||
            strcmp(string_at(types, type->name_off), function) != 0)
            continue;
        if (found && found != type_at(types, type->type))
            return NULL;
        found = type_at(types, type->type);
    }
    return found && BTF_INFO_KIND(found->info) == BTF_KIND_FUNC_PROTO ? found : NULL;
}

bool kernel_types_scope(struct kernel_types *types, const char *function, bool at_return,
                        struct scope *scope)
{
    const struct btf_type *prototype = find_prototype(types, function);
    if (!prototype)
        return false;
    scope->types = &btf_reader;
    scope->context = types;
    if (at_return) {
        vector_push(&scope->variables,
                    (struct variable){
                        "$retval", VARIABLE_RESULT, prototype->type, {FETCH_VALUE, "$retval"}});
        return true;
    }
    const struct btf_param *parameters = (const void *)(prototype + 1);
    /* A value wider than a register moves those after it, by rules that vary. */
    bool in_order = shape_of(types, prototype->type).size <= 2 * sizeof(long);
    for (unsigned i = 0; i < BTF_INFO_VLEN(prototype->info) && parameters[i].type; i++) {
        in_order &= shape_of(types, parameters[i].type).size - 1 < sizeof(long);
        struct fetch fetch = {in_order ? FETCH_VALUE : FETCH_NOTHING,
                              arena_printf(&scope->arena, "$arg%u", i + 1)};
        vector_push(&scope->variables,
                    (struct variable){string_at(types, parameters[i].name_off), VARIABLE_PARAMETER,
                                      parameters[i].type, fetch});
    }
    return true;
}
