#include "probe/plan.h"

#include "base/file.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "probe/code/golang.h"
#include "probe/code/markers.h"
#include "probe/numbered_arguments.h"

#define MOST_NAME_NUMBERS 1000
/* Leaves room for __return and a number. */
#define LONGEST_STEM (LONGEST_EVENT_NAME - 13)

/* A site before it has its final name. */
struct draft {
    struct probe_site site;
    struct probe_origin origin;
    const char *title;  /* what it is named for, which one event must share */
    const char *fields; /* the names and types of its arguments, which one event must share */
};

typedef VECTOR(struct draft) draft_list;

void probe_plan_deinit(struct probe_plan *plan)
{
    probe_sites_deinit(&plan->sites);
    vector_deinit(&plan->origins);
}

static const char *identifier(struct probe_plan *plan, const char *text)
{
    AUTO_FREE char *name = probe_identifier(text, LONGEST_STEM);
    return arena_string(&plan->sites.arena, name);
}

static const char *default_group(struct probe_plan *plan)
{
    if (plan->target->is_kernel)
        return "probe";
    const char *base = path_base_name(plan->target->binary->path);
    int length = 0;
    while (length < LONGEST_STEM && is_word_character(base[length]))
        length++;
    return arena_printf(&plan->sites.arena, "probe_%.*s", length, base);
}

static const char *fields_of(struct probe_plan *plan, const char *arguments)
{
    CLEANUP(string_list_deinit) string_list words = {0};
    AUTO_OUTPUT struct output fields = OUTPUT_MEMORY;
    string_list_split(&words, arguments, " ");
    vector_for_each (word, &words) {
        const char *type = strrchr(*word, ':');
        output_printf(&fields, "%.*s%s ", (int)strcspn(*word, "="), *word, type ? type : "");
    }
    return arena_string(&plan->sites.arena, output_as_string(&fields));
}

/* `draft` has its place, and the group and name to use unless the definition gives them. */
static void add_draft(struct probe_plan *plan, const struct probe_definition *definition,
                      struct draft draft, struct output *arguments, draft_list *drafts)
{
    struct arena *arena = &plan->sites.arena;
    struct probe_site *site = &draft.site;
    if (definition->group)
        site->group = arena_string(arena, definition->group);
    if (definition->event)
        site->name = arena_string(arena, definition->event);
    if (definition->event || !draft.title)
        draft.title = site->name;
    if (definition->is_return && !ends_with(site->name, "__return"))
        site->name = arena_printf(arena, "%s__return", identifier(plan, site->name));
    site->is_return = definition->is_return;
    site->path = plan->target->is_kernel ? NULL : arena_string(arena, plan->target->binary->path);
    site->arguments = arena_string(arena, output_as_string(arguments) + (arguments->size > 0));
    draft.fields = fields_of(plan, site->arguments);
    draft.origin.point = arena_string(arena, draft.origin.point ?: definition->point);
    vector_push(drafts, draft);
}

static struct error *write_plain_arguments(const struct probe_definition *definition,
                                           struct output *output)
{
    vector_for_each (argument, &definition->arguments) {
        if (argument_needs_scope(*argument))
            return error_usage("'%s' cannot be found at %s; probe a function or a line", *argument,
                               definition->point);
        output_printf(output, " %s", *argument);
    }
    return NULL;
}

static struct error *file_offset(const struct probe_plan *plan, uint64_t address, uint64_t *offset)
{
    if (probe_binary_offset(plan->target->binary, address, offset))
        return NULL;
    return error_create("%s does not hold the address 0x%" PRIx64
                        "; give the program itself, not its debug file",
                        plan->target->binary->path, address);
}

/* Whether the target's words are half as wide as those that the kernel fetches. */
static bool is_narrow(const struct probe_plan *plan)
{
    return !plan->target->is_kernel && !plan->target->binary->file->wide;
}

static const char *register_type(const struct probe_plan *plan)
{
    return is_narrow(plan) ? "x32" : "x64";
}

static struct error *draft_address(struct probe_plan *plan,
                                   const struct probe_definition *definition, draft_list *drafts)
{
    struct arena *arena = &plan->sites.arena;
    AUTO_OUTPUT struct output arguments = OUTPUT_MEMORY;
    if (plan->for_one_run && definition->is_return)
        output_printf(&arguments, " ret=$retval:%s", register_type(plan));
    plan->result_is_untyped = true;
    TRY(write_plain_arguments(definition, &arguments));
    const struct elf_segment *segment =
        plan->target->is_kernel
            ? NULL
            : elf_segment_at_offset(plan->target->binary->file, definition->offset);
    uint64_t address = segment ? definition->offset - segment->offset + segment->address : 0;
    struct probe_site site = {default_group(plan),
                              arena_printf(arena, "abs_%" PRIx64, definition->offset),
                              .place = arena_printf(arena, "0x%" PRIx64, definition->offset)};
    add_draft(plan, definition, (struct draft){site, {.start = address, .address = address}},
              &arguments, drafts);
    return NULL;
}

static struct error *draft_marker(struct probe_plan *plan,
                                  const struct probe_definition *definition,
                                  const struct usdt_marker *marker, draft_list *drafts)
{
    struct arena *arena = &plan->sites.arena;
    uint64_t offset, semaphore;
    TRY(file_offset(plan, marker->address, &offset));
    struct probe_site site = {identifier(plan, arena_printf(arena, "sdt_%s", marker->provider)),
                              identifier(plan, marker->name),
                              .place = arena_printf(arena, "0x%" PRIx64, offset)};
    if (marker->semaphore) {
        TRY(file_offset(plan, marker->semaphore, &semaphore));
        site.place = arena_printf(arena, "%s(0x%" PRIx64 ")", site.place, semaphore);
    }
    AUTO_OUTPUT struct output arguments = OUTPUT_MEMORY;
    TRY(marker_write_arguments(plan->target->binary->file, marker, offset, &definition->arguments,
                               &arguments, plan->warnings));
    add_draft(plan, definition, (struct draft){site, {arena_printf(arena, "%%%s", marker->name)}},
              &arguments, drafts);
    return NULL;
}

static struct error *draft_markers(struct probe_plan *plan,
                                   const struct probe_definition *definition, draft_list *drafts)
{
    if (plan->target->is_kernel)
        return error_usage("%s is a marker in a program; name that with -x", definition->point);
    AUTO_VECTOR marker_list markers = {0};
    markers_read(plan->target->binary->file, &markers);
    vector_for_each (marker, &markers) {
        if (marker_matches(marker, definition->provider, definition->function))
            TRY(draft_marker(plan, definition, marker, drafts));
    }
    if (drafts->count)
        return NULL;
    return error_create(
        "%s has no marker %s; \"stint probe -x %s --funcs 'sdt_*'\" lists its markers",
        plan->target->binary->path, definition->point, plan->target->binary->path);
}

/* By name where that is unambiguous, which keeps the probe readable in every tool's list. Else
 * from the start of the kernel, because it takes two plain addresses in one event for the same. */
static struct error *kernel_place(struct probe_plan *plan, const struct probe_places *places,
                                  const struct probe_place *place, const char **text)
{
    const struct probe_function *function = &place->function;
    const struct probe_functions *known =
        place->is_linked ? &plan->target->all : &places->functions;
    size_t namesakes = 0;
    vector_for_each (other, &known->list)
        namesakes +=
            !strcmp(other->symbol, function->symbol) &&
            (!function->module || (other->module && !strcmp(other->module, function->module)));
    struct arena *arena = &plan->sites.arena;
    uint64_t address = function->address + place->offset;
    if (namesakes == 1)
        *text = arena_printf(arena, "%s%s%s+%" PRIu64, function->module ? function->module : "",
                             function->module ? ":" : "", function->symbol, place->offset);
    else if (!function->address)
        return error_create("several functions are named %s, and their addresses are hidden; run "
                            "as root, with kernel.kptr_restrict below 2",
                            function->symbol);
    else if (function->module)
        *text = arena_printf(arena, "0x%" PRIx64, address);
    else
        *text = arena_printf(arena, "_stext+%" PRIu64,
                             address - probe_target_kernel_start(plan->target, place->is_linked));
    return NULL;
}

/* Debug information knows that a result is an int, whose upper half in the register is noise.
 * Without it, `*type` is NULL. Fails for a result that the register does not hold. */
static struct error *find_result_type(struct probe_plan *plan, struct probe_place *place,
                                      const char **type)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    *type = NULL;
    if (error_discard(probe_place_scope(plan->target, place, true, &scope)))
        return NULL;
    TRY(scope_result_type(&scope, type));
    *type = *type ? arena_string(&plan->sites.arena, *type) : NULL;
    return NULL;
}

/* The type of `ret` in an event that all the places share; NULL to leave it out. */
static const char *shared_result_type(struct probe_plan *plan, struct probe_places *places)
{
    const char *shared = NULL, *type;
    vector_for_each (place, &places->list) {
        if (error_discard(find_result_type(plan, place, &type)) ||
            (!type && !plan->target->is_kernel &&
             golang_has_function_at(plan->target->binary, place->function.address)))
            return NULL;
        plan->result_is_untyped |= !type || (shared && strcmp(shared, type) != 0);
        shared = type;
    }
    return plan->result_is_untyped ? register_type(plan) : shared;
}

static bool returns_nothing(struct probe_plan *plan, struct probe_place *place)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    return !error_discard(probe_place_scope(plan->target, place, true, &scope)) &&
           scope_lacks_result(&scope);
}

/* Whether the argument is [NAME=]$retval[:TYPE]. */
static bool is_whole_result(const char *argument)
{
    const char *rest =
        after_prefix(strchr(argument, '=') ? strchr(argument, '=') + 1 : argument, "$retval");
    return rest && (!*rest || *rest == ':');
}

static struct error *write_argument(struct probe_plan *plan,
                                    const struct probe_definition *definition,
                                    struct probe_place *place, const char *argument,
                                    struct scope *scope, struct output *output)
{
    if (is_whole_result(argument) && returns_nothing(plan, place)) {
        warnings_add(plan->warnings, "probe-argument", "%s returns nothing, so $retval is left out",
                     place->name);
        return NULL;
    }
    if (!scope->types && argument_needs_scope(argument))
        TRY(probe_place_scope(plan->target, place, definition->is_return, scope));
    struct error *error = scope_write_argument(scope, argument, output);
    if (error && definition->is_return && !strstr(argument, "$retval"))
        return error_advise(error, "parameters and locals are gone when a function returns");
    TRY(error);
    const char *type = NULL;
    if (is_whole_result(argument))
        TRY(find_result_type(plan, place, &type));
    if (ends_with(argument, "$retval"))
        output_printf(output, ":%s", type ?: register_type(plan));
    return NULL;
}

static struct error *write_arguments(struct probe_plan *plan,
                                     const struct probe_definition *definition,
                                     struct probe_place *place, struct output *output)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    vector_for_each (argument, &definition->arguments)
        TRY(write_argument(plan, definition, place, *argument, &scope, output));
    TRY(numbered_arguments_expand(plan->target, place, definition->is_return, output));
    AUTO_FREE char *omitted = string_list_join(&scope.omitted, ", ");
    if (scope.omitted.count)
        warnings_add(plan->warnings, "probe-argument",
                     "left out at %s, as optimised out or not a single number: %s",
                     definition->point, omitted);
    vector_for_each (name, &scope.floats)
        warnings_add(plan->warnings, "probe-argument",
                     "%s at %s is floating point, which a probe gives only as its bits", *name,
                     definition->point);
    return NULL;
}

static const char *title_of(const struct probe_definition *definition,
                            const struct probe_place *place)
{
    return definition->function && !probe_name_is_glob(definition->function) ? definition->function
                                                                             : place->name;
}

static const char *default_name(struct probe_plan *plan, const struct probe_definition *definition,
                                const struct probe_place *place)
{
    const char *name = identifier(plan, title_of(definition, place));
    if (!definition->function || !definition->has_line || !definition->line)
        return name;
    return arena_printf(&plan->sites.arena, "%s_L%" PRIu32, name, definition->line);
}

/* `result_type` is that of the field `ret`, or NULL for none. */
static struct error *draft_place(struct probe_plan *plan, const struct probe_definition *definition,
                                 struct probe_places *places, struct probe_place *place,
                                 const char *result_type, draft_list *drafts)
{
    AUTO_OUTPUT struct output arguments = OUTPUT_MEMORY;
    if (result_type)
        output_printf(&arguments, " ret=$retval:%s", result_type);
    TRY(write_arguments(plan, definition, place, &arguments));
    struct draft draft = {.site = {default_group(plan), default_name(plan, definition, place)},
                          .origin = {.start = place->function.address,
                                     .address = place->function.address + place->offset,
                                     .is_entry = !definition->has_line && !definition->offset},
                          .title = title_of(definition, place)};
    if (definition->function && probe_name_is_glob(definition->function))
        draft.origin.point = place->name;
    draft.title = arena_string(&plan->sites.arena, draft.title);
    if (plan->target->is_kernel) {
        TRY(kernel_place(plan, places, place, &draft.site.place));
    } else {
        uint64_t offset;
        TRY(file_offset(plan, draft.origin.address, &offset));
        draft.site.place = arena_printf(&plan->sites.arena, "0x%" PRIx64, offset);
    }
    add_draft(plan, definition, draft, &arguments, drafts);
    return NULL;
}

static struct error *check_count(const struct probe_plan *plan,
                                 const struct probe_definition *definition, size_t count)
{
    if (count <= plan->most_places)
        return NULL;
    return error_create("%s means %zu places, and the limit is %" PRIu64
                        "; narrow it, or use 'stint probe --max-probes'",
                        definition->point, count, plan->most_places);
}

/* A variable is often lost in only some of a function's inlined bodies. */
static struct error *draft_places(struct probe_plan *plan,
                                  const struct probe_definition *definition, draft_list *drafts)
{
    CLEANUP(probe_places_deinit) struct probe_places places = {0};
    TRY(probe_places_find(plan->target, definition, &places));
    TRY(check_count(plan, definition, places.list.count));
    CLEANUP(error_destroyp) struct error *first = NULL;
    const char *result_type =
        plan->for_one_run && definition->is_return ? shared_result_type(plan, &places) : NULL;
    vector_for_each (place, &places.list)
        first =
            error_first(first, draft_place(plan, definition, &places, place, result_type, drafts));
    if (!drafts->count)
        return error_wrap(TAKE(first), "at %s", definition->point);
    if (first)
        warnings_add(plan->warnings, "probe-place", "%zu of the %zu places of %s get no probe: %s",
                     places.list.count - drafts->count, places.list.count, definition->point,
                     first->message);
    return NULL;
}

static struct error *choose_name(struct probe_plan *plan, struct probe_site *site, bool may_number)
{
    const char *stem = site->name;
    for (int number = 1; probe_sites_have(plan->existing, site->group, site->name) ||
                         probe_sites_have(&plan->sites, site->group, site->name);
         number++) {
        if (!may_number || number == MOST_NAME_NUMBERS)
            return error_create("the event %s:%s exists; remove it with --del, name this one with "
                                "EVENT=, or add it beside the other with -f",
                                site->group, stem);
        site->name =
            arena_printf(&plan->sites.arena, "%.*s_%d", LONGEST_EVENT_NAME - 4, stem, number);
    }
    return NULL;
}

static bool same_name(const struct draft *a, const struct draft *b)
{
    return !strcmp(a->site.name, b->site.name) && !strcmp(a->site.group, b->site.group);
}

static bool can_share_event(const struct draft *a, const struct draft *b)
{
    return same_name(a, b) && !strcmp(a->title, b->title) && !strcmp(a->fields, b->fields);
}

/* Moves `first` and the later drafts that can share its event into the plan. */
static struct error *add_event(struct probe_plan *plan, const draft_list *drafts,
                               struct draft *first)
{
    bool may_number = plan->number_taken_names;
    for (const struct draft *earlier = drafts->items; earlier < first; earlier++)
        may_number |= same_name(earlier, first);
    struct probe_site named = first->site;
    TRY(choose_name(plan, &named, may_number));
    for (struct draft *draft = first; draft < drafts->items + drafts->count; draft++) {
        if (!draft->origin.point || (!plan->for_one_run && !can_share_event(draft, first)))
            continue;
        if (strcmp(draft->fields, first->fields) != 0)
            return error_create(
                "the arguments of %s differ from place to place, so one event cannot "
                "hold them; narrow it, or give each place an event with 'stint probe'",
                draft->origin.point);
        struct probe_site site = draft->site;
        site.name = named.name;
        vector_push(&plan->sites.list, site);
        vector_push(&plan->origins, draft->origin);
        draft->origin.point = NULL;
    }
    return NULL;
}

static struct error *check_return_probe(const struct probe_plan *plan,
                                        const struct probe_definition *definition)
{
    const struct probe_binary *binary = plan->target->binary;
    if (golang_built(binary->file))
        return error_create("a return probe would crash %s, because Go moves its stacks; use "
                            "'stint spans --func', or the event uretprobe:PATH:SYMBOL",
                            binary->path);
    warnings_add(plan->warnings, "return-probe",
                 "%s replaces the return address, which can break exceptions, coroutines, "
                 "dlsym(RTLD_NEXT), seccomp filters and call stacks; 'stint spans --func' and the "
                 "event uretprobe:PATH:SYMBOL do not",
                 definition->point);
    return NULL;
}

struct error *probe_plan_add(struct probe_plan *plan, const struct probe_definition *definition)
{
    if (definition->is_return && !plan->target->is_kernel && !plan->for_one_run)
        TRY(check_return_probe(plan, definition));
    AUTO_VECTOR draft_list drafts = {0};
    TRY(definition->is_marker    ? draft_markers(plan, definition, &drafts)
        : definition->is_address ? draft_address(plan, definition, &drafts)
                                 : draft_places(plan, definition, &drafts));
    TRY(check_count(plan, definition, drafts.count));
    vector_for_each (draft, &drafts) {
        if (draft->origin.point)
            TRY(add_event(plan, &drafts, draft));
    }
    return NULL;
}
