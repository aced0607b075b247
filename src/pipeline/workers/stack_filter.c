#include "pipeline/workers/stack_filter.h"

#include "base/parse.h"
#include "image/demangle/demangle.h"
#include "pipeline/stacks/frames.h"
#include "pipeline/stacks/name_pattern.h"

enum verdict {
    VERDICT_KNOWN = 1,
    VERDICT_ACCEPTED = 2,
    VERDICT_FOCUSED = 4,
    VERDICT_IGNORED = 8,
};

typedef VECTOR(struct name_pattern) pattern_list;

struct stack_filter {
    struct filter filter;
    const struct catalog *catalog;
    pattern_list focus, ignore;
    /* Of enum verdict: by location, by location, by the address of a name, and by stack. */
    u64_table as_own, as_frame, of_name, of_stack;
};

static void compile(pattern_list *patterns, const string_list *texts)
{
    vector_extend(patterns, texts->count);
    for (size_t i = 0; i < texts->count; i++)
        name_pattern_init(&patterns->items[i], texts->items[i]);
}

static void pattern_list_deinit(pattern_list *patterns)
{
    vector_for_each (pattern, patterns)
        name_pattern_deinit(pattern);
    vector_deinit(patterns);
}

struct stack_filter *stack_filter_create(const struct filter *filter, const struct catalog *catalog)
{
    if (!filter_looks_at_code(filter))
        return NULL;
    struct stack_filter *made = NEW(struct stack_filter);
    *made = (struct stack_filter){*filter, catalog};
    compile(&made->focus, &filter->focus);
    compile(&made->ignore, &filter->ignore);
    return made;
}

void stack_filter_destroy(struct stack_filter *filter)
{
    if (!filter)
        return;
    pattern_list_deinit(&filter->focus);
    pattern_list_deinit(&filter->ignore);
    table_deinit(&filter->as_own);
    table_deinit(&filter->as_frame);
    table_deinit(&filter->of_name);
    table_deinit(&filter->of_stack);
    free(filter);
}

static bool frame_is_called(const struct frame *frame, const char *wanted)
{
    bool is_long = frame->mangled && after_prefix(wanted, frame->function);
    AUTO_FREE char *full = is_long ? demangle_fully(frame->mangled) : NULL;
    return function_is_called(frame->function, wanted) || (full && !strcmp(full, wanted));
}

static bool accepts_location(const struct filter *filter, const struct location *location)
{
    if (filter->objects.count &&
        !string_list_contains(&filter->objects, location_object_name(location)) &&
        !string_list_contains(&filter->objects, location_object_path(location)))
        return false;
    if (!filter->symbols.count && !filter->symbol_part)
        return true;
    struct frame frame = location_function(location);
    if (!frame.function || (filter->symbol_part && !strstr(frame.function, filter->symbol_part)))
        return false;
    vector_for_each (symbol, &filter->symbols) {
        if (frame_is_called(&frame, *symbol))
            return true;
    }
    return !filter->symbols.count;
}

bool stack_filter_accepts_own(struct stack_filter *filter, struct location_id own)
{
    if (!filter)
        return true;
    struct u64_entry *verdict = u64_table_get(&filter->as_own, own.index);
    if (!verdict->value)
        verdict->value = accepts_location(&filter->filter, catalog_location(filter->catalog, own))
                             ? VERDICT_ACCEPTED
                             : VERDICT_KNOWN;
    return verdict->value == VERDICT_ACCEPTED;
}

static bool any_matches(const pattern_list *patterns, const char *name)
{
    vector_for_each (pattern, patterns) {
        if (name_pattern_matches(pattern, name) || function_is_called(name, pattern->text))
            return true;
    }
    return false;
}

static uint64_t judge_name(struct stack_filter *filter, const char *name)
{
    struct u64_entry *verdict = u64_table_get(&filter->of_name, (uintptr_t)name);
    if (!verdict->value)
        verdict->value = VERDICT_KNOWN | (any_matches(&filter->focus, name) ? VERDICT_FOCUSED : 0) |
                         (any_matches(&filter->ignore, name) ? VERDICT_IGNORED : 0);
    return verdict->value;
}

static uint64_t judge_frame(struct stack_filter *filter, struct location_id id)
{
    struct u64_entry *verdict = u64_table_get(&filter->as_frame, id.index);
    if (verdict->value)
        return verdict->value;
    const struct location *location = catalog_location(filter->catalog, id);
    struct frame frames[MOST_INLINED_FRAMES];
    verdict->value = judge_name(filter, location_object_name(location));
    for (size_t i = location_frames(location, FRAMES_INLINED, frames); i--;)
        verdict->value |= frames[i].function ? judge_name(filter, frames[i].function) : 0;
    return verdict->value;
}

static bool accepts_chain(struct stack_filter *filter, struct stack stack)
{
    uint64_t found = judge_frame(filter, stack.own);
    for (size_t i = 0; i < stack.depth; i++)
        found |= judge_frame(filter, stack.frames[i]);
    return !(found & VERDICT_IGNORED) && (found & VERDICT_FOCUSED || !filter->focus.count);
}

bool stack_filter_accepts(struct stack_filter *filter, struct stack_id id)
{
    if (!filter)
        return true;
    struct u64_entry *verdict = u64_table_get(&filter->of_stack, id.index);
    if (!verdict->value) {
        struct stack stack = catalog_stack(filter->catalog, id);
        bool accepted = stack_filter_accepts_own(filter, stack.own) &&
                        (!filter_needs_chains(&filter->filter) || accepts_chain(filter, stack));
        verdict->value = accepted ? VERDICT_ACCEPTED : VERDICT_KNOWN;
    }
    return verdict->value == VERDICT_ACCEPTED;
}
