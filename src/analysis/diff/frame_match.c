#include "analysis/diff/frame_match.h"

#include "base/parse.h"

#define COMM_LENGTH 15
#define RUST_HASH_DIGITS 16
/* Of each side's objects without a namesake, so many are searched for renamings. */
#define MOST_CANDIDATES 256

enum side {
    OLD,
    NEW,
    SIDES
};

struct object {
    const char *key;
    bool used[SIDES];
    struct build_id build_id; /* of the first image that was met */
    bool has_builds;          /* there is more than one, or no telling */
    bool is_file, is_jit, taken;
    u64_table functions; /* the catalog's copies of their names */
    const char *alias;
};

struct matcher {
    struct frame_table *frames;
    struct catalog *catalog;
    TABLE(struct object) objects;
};

static const char *intern(struct catalog *catalog, const char *text, size_t most)
{
    AUTO_FREE char *copy = xstrndup(text, most);
    return catalog_name(catalog, catalog_add_name(catalog, copy));
}

static size_t stable_length(const char *name)
{
    static const char *const suffixes[] = {".isra.", ".constprop.", ".part.",   ".cold.",
                                           ".llvm.", ".lto_priv.",  ".__uniq.", " [clone "};
    size_t length = strlen(name) - (ends_with(name, ".cold") ? strlen(".cold") : 0);
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        const char *found = strstr(name, suffixes[i]);
        if (found && found > name && strchr("0123456789.", found[strlen(suffixes[i])]))
            length = MIN(length, (size_t)(found - name));
    }
    size_t tail = strlen("::h") + RUST_HASH_DIGITS;
    const char *hash = length > tail ? after_prefix(name + length - tail, "::h") : NULL;
    return hash && strspn(hash, "0123456789abcdef") == RUST_HASH_DIGITS ? length - tail : length;
}

/* As in libfoo.so+0x1230. */
static bool is_named_by_offset(const struct named_frame *frame)
{
    const char *rest = after_prefix(frame->name, frame->object);
    return rest && after_prefix(rest, "+0x");
}

static void note_location(struct matcher *matcher, struct location_id id, enum side side)
{
    const struct location *location = catalog_location(matcher->catalog, id);
    if (!location->image)
        return;
    size_t count;
    const struct frame_id *expansion = frame_table_expand(matcher->frames, id, &count);
    const struct named_frame *frame = frame_table_get(matcher->frames, expansion[count - 1]);
    const struct image_key *image = image_key_of(location->image);
    struct object *object = table_get(&matcher->objects, &frame->object);
    if (!object->used[OLD] && !object->used[NEW])
        object->build_id = image->build_id;
    object->has_builds |=
        !image->build_id.size || !build_id_equal(&object->build_id, &image->build_id);
    object->used[side] = true;
    object->is_file |= image->kind == IMAGE_FILE || image->kind == IMAGE_MODULE;
    object->is_jit |= image->kind == IMAGE_JIT;
    if (!frame->unknown && !is_named_by_offset(frame) && !ends_with(frame->name, "@plt"))
        u64_table_get(&object->functions,
                      (uintptr_t)intern(matcher->catalog, frame->name, stable_length(frame->name)));
}

static void note_profile(struct matcher *matcher, const struct profile *profile, enum side side)
{
    AUTO_FREE bool *used = xcalloc(matcher->frames->location_count, sizeof *used);
    vector_for_each (row, &profile->rows) {
        struct stack stack = catalog_stack(matcher->catalog, row->key.stack);
        used[stack.own.index] = true;
        for (size_t i = 0; i < stack.depth; i++)
            used[stack.frames[i].index] = true;
    }
    for (uint32_t index = 0; index < matcher->frames->location_count; index++) {
        if (used[index])
            note_location(matcher, (struct location_id){index}, side);
    }
}

static bool is_same_build(const struct object *a, const struct object *b)
{
    return !a->has_builds && !b->has_builds && build_id_equal(&a->build_id, &b->build_id);
}

/* 0 if they are different programs. */
static size_t likeness(const struct object *a, const struct object *b)
{
    if (is_same_build(a, b))
        return SIZE_MAX;
    if (a->functions.count > b->functions.count)
        return likeness(b, a);
    size_t shared = 0;
    vector_for_each (function, &a->functions)
        shared += u64_table_find(&b->functions, function->key) != NULL;
    return 2 * shared >= a->functions.count ? shared : 0;
}

typedef VECTOR(struct object *) object_list;

static int compare_candidates(const void *left, const void *right)
{
    const struct object *a = *(struct object *const *)left, *b = *(struct object *const *)right;
    int order = COMPARE(b->functions.count, a->functions.count);
    return order ? order : strcmp(a->key, b->key);
}

static void list_candidates(struct matcher *matcher, enum side side, object_list *list)
{
    vector_for_each (object, &matcher->objects) {
        if (object->is_file && !object->used[side == OLD ? NEW : OLD])
            vector_push(list, object);
    }
    vector_sort(list, compare_candidates);
    list->count = MIN(list->count, MOST_CANDIDATES);
}

static void find_renamings(struct matcher *matcher, struct renamings *renamings)
{
    AUTO_VECTOR object_list gone = {0}, come = {0};
    list_candidates(matcher, OLD, &gone);
    list_candidates(matcher, NEW, &come);
    vector_for_each (each, &gone) {
        struct object *old = *each, *best = NULL;
        size_t most = 0;
        vector_for_each (candidate, &come) {
            size_t score = (*candidate)->taken ? 0 : likeness(old, *candidate);
            best = score > most ? *candidate : best;
            most = MAX(most, score);
        }
        if (!best)
            continue;
        best->taken = true;
        old->alias = best->key;
        old->has_builds = best->has_builds = !is_same_build(old, best);
        vector_push(renamings, (struct renaming){old->key, best->key,
                                                 intern(matcher->catalog, old->key, COMM_LENGTH),
                                                 intern(matcher->catalog, best->key, COMM_LENGTH)});
    }
}

static void rename_frame(struct matcher *matcher, struct named_frame *frame)
{
    struct catalog *catalog = matcher->catalog;
    const struct object *object = table_find(&matcher->objects, &frame->object);
    const char *new_object = object && object->is_jit  ? intern(catalog, JIT_OBJECT, SIZE_MAX)
                             : object && object->alias ? object->alias
                                                       : frame->object;
    bool by_offset = is_named_by_offset(frame);
    AUTO_FREE char *name = NULL;
    if (frame->unknown || (by_offset && object && object->has_builds))
        name = xasprintf(*new_object == '[' ? "%s" : "[%s]", new_object);
    else if (by_offset)
        name = xasprintf("%s%s", new_object, frame->name + strlen(frame->object));
    frame->name = name ? intern(catalog, name, SIZE_MAX)
                       : intern(catalog, frame->name, stable_length(frame->name));
    frame->object = new_object;
    frame->unknown = frame->inlined = false;
}

struct function_key {
    const char *name, *object;
    uint64_t level;
};

struct function {
    struct function_key key;
    uint32_t frame; /* plus 1 */
};

void frames_match(struct frame_table *frames, const struct profile *old, const struct profile *new,
                  bool by_object, struct renamings *renamings)
{
    struct matcher matcher = {frames, new->catalog};
    note_profile(&matcher, old, OLD);
    note_profile(&matcher, new, NEW);
    find_renamings(&matcher, renamings);

    AUTO_TABLE TABLE(struct function) functions = {0};
    vector_for_each (frame, &frames->frames) {
        rename_frame(&matcher, frame);
        struct function_key key = {frame->name, by_object ? frame->object : NULL,
                                   (uint8_t)frame->level};
        struct function *function = table_get(&functions, &key);
        if (!function->frame)
            function->frame = (uint32_t)(frame - frames->frames.items) + 1;
        frame->function.index = function->frame - 1;
    }
    /* Call trees tell branches apart by `function` only in a table that has lines. */
    frames->has_lines = true;
    vector_for_each (object, &matcher.objects)
        table_deinit(&object->functions);
    table_deinit(&matcher.objects);
}

const char *renamed_comm(const struct renamings *renamings, const char *comm)
{
    vector_for_each (renaming, renamings) {
        if (renaming->old_comm == comm)
            return renaming->new_comm;
    }
    return comm;
}
