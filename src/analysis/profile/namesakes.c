#include "analysis/profile/namesakes.h"

#include "image/demangle/demangle.h"

struct spelled {
    const struct namesake *function;
    struct long_names names;
};

/* DWARF and the demangler spell one type in two ways, so their names are not compared. */
static int compare_short_names(const void *left, const void *right)
{
    const struct namesake *a = left, *b = right;
    return COMPARE((uintptr_t)a->object, (uintptr_t)b->object) ?: COMPARE(!a->origin, !b->origin)
                                                               ?: strcmp(*a->name, *b->name);
}

static int compare_long_names(const void *left, const void *right)
{
    const struct spelled *a = left, *b = right;
    return strcmp(a->names.scoped, b->names.scoped) ?: strcmp(a->names.full, b->names.full);
}

static struct long_names spell(const struct namesake *function)
{
    if (function->origin)
        return image_long_names(function->image, function->origin);
    return (struct long_names){xstrdup(*function->name),
                               demangle_fully(function->mangled) ?: xstrdup(*function->name)};
}

/* A function whose parameters changed between two builds is still one function, so only what
 * differs within one image counts. */
static bool differ(const struct spelled *group, size_t count)
{
    AUTO_TABLE u64_table first_names = {0};
    for (const struct spelled *each = group; each < group + count; each++) {
        struct u64_entry *first = u64_table_get(&first_names, (uintptr_t)each->function->image);
        first->pointer = first->pointer ?: each->names.full;
        if (strcmp(first->pointer, each->names.full) != 0)
            return true;
    }
    return false;
}

static void lengthen(struct spelled *group, size_t count, struct arena *arena)
{
    qsort(group, count, sizeof *group, compare_long_names);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (++end < count && !strcmp(group[start].names.scoped, group[end].names.scoped))
            continue;
        bool are_overloads = differ(group + start, end - start);
        for (const struct spelled *each = group + start; each < group + end; each++)
            *each->function->name =
                arena_string(arena, are_overloads ? each->names.full : each->names.scoped);
    }
}

static bool are_one_function(const struct namesake *group, size_t count)
{
    while (count > 1 && (group->origin ? group->origin == group[count - 1].origin
                                       : !strcmp(group->mangled, group[count - 1].mangled)))
        count--;
    return count == 1;
}

static void tell_group_apart(const struct namesake *group, size_t count, struct arena *arena)
{
    AUTO_FREE struct spelled *spelled = xcalloc(count, sizeof *spelled);
    for (size_t i = 0; i < count; i++)
        spelled[i] = (struct spelled){&group[i], spell(&group[i])};
    if (differ(spelled, count))
        lengthen(spelled, count, arena);
    for (size_t i = 0; i < count; i++) {
        free(spelled[i].names.scoped);
        free(spelled[i].names.full);
    }
}

void namesakes_tell_apart(namesake_list *functions, struct arena *arena)
{
    vector_sort(functions, compare_short_names);
    const struct namesake *all = functions->items;
    for (size_t start = 0, end = 0; start < functions->count; start = end) {
        while (++end < functions->count && !compare_short_names(&all[start], &all[end]))
            continue;
        if (!are_one_function(all + start, end - start))
            tell_group_apart(all + start, end - start, arena);
    }
}
