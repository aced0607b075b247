#include "spec/event_spec.h"

#include <ctype.h>

#include "base/parse.h"
#include "event/event_desc.h"
#include "probe/code/names.h"
#include "probe/probe_event.h"
#include "spec/resolve.h"
#include "spec/terms.h"

#define BLANKS " \t\n"

struct parser {
    const char *at;
    struct resolver resolver;
    event_spec_list *specs;
    size_t ordinal;
};

static void typed_event_deinit(struct typed_event *typed)
{
    free(typed->text);
    free(typed->head);
    free(typed->terms);
    free(typed->modifiers);
}

static void skip_blanks(struct parser *parser)
{
    parser->at += strspn(parser->at, BLANKS);
}

static char *take(struct parser *parser, size_t length)
{
    parser->at += length;
    return xstrndup(parser->at - length, length);
}

static char *take_modifiers(struct parser *parser)
{
    parser->at += *parser->at == ':';
    return take(parser, strcspn(parser->at, ",}" BLANKS));
}

/* Terms begin at a slash and end with one, while the name of a Go package or the type of a bit
 * field may have slashes of its own. */
static const char *point_end(const char *at)
{
    for (;; at++) {
        at = probe_name_end(at, "/,}");
        size_t word = *at == '/' ? strcspn(at + 1, "/,=" BLANKS) : 0;
        const char *closing = *at == '/' ? strchr(at + 1, '/') : NULL;
        bool is_terms = closing && (at[1 + word] == '=' || !memchr(at + 1, '.', word)) &&
                        !memchr(closing, '.', strcspn(closing, ",}"));
        if (*at != '/' || is_terms || at[1 + word] == '=')
            return at;
    }
}

/* Finds the form of the event at `start`, and where its head ends. */
static struct error *scan_head(const char *start, enum event_form *form, const char **end)
{
    struct probe_event probe;
    *form = FORM_PROBE;
    if (probe_event_parse(start, &probe) && !after_prefix(start, "sdt_")) {
        *end = point_end(probe.point);
        if (*end == probe.point)
            return error_usage("'%s' is not a probe; write it as %s", start,
                               probe.in_kernel ? "kprobe:SYMBOL" : "uprobe:PATH:SYMBOL");
    } else if (after_prefix(start, "sdt_")) {
        *form = FORM_MARKER;
        *end = point_end(start);
    } else {
        *form = after_prefix(start, "mem:") ? FORM_BREAKPOINT : FORM_NAMED;
        *end = start + strcspn(start, "/,{}" BLANKS);
        if (*form == FORM_BREAKPOINT && **end == '/' && isdigit((uint8_t)(*end)[1]))
            *end += 1 + strcspn(*end + 1, "/,{}" BLANKS);
    }
    if (*end != start)
        return NULL;
    return *start ? error_usage("an event is missing before '%s'", start)
                  : error_usage("an event is missing at the end of the list");
}

static struct error *scan_event(struct parser *parser, struct typed_event *typed)
{
    skip_blanks(parser);
    const char *start = parser->at, *end = start;
    TRY(scan_head(start, &typed->form, &end));
    typed->head = take(parser, (size_t)(end - start));
    if (*parser->at == '/') {
        end = ++parser->at;
        for (bool quoted = false; *end && (quoted || *end != '/'); end++)
            quoted ^= *end == '\'';
        if (!*end)
            return error_usage("the terms of '%s' lack their closing slash", start);
        typed->terms = take(parser, (size_t)(end - parser->at));
        parser->at++;
        typed->modifiers = take_modifiers(parser);
    }
    typed->text = xstrndup(start, (size_t)(parser->at - start));
    skip_blanks(parser);
    return NULL;
}

static struct error *parse_event(struct parser *parser)
{
    CLEANUP(typed_event_deinit) struct typed_event typed = {0};
    TRY(scan_event(parser, &typed));
    size_t first = parser->specs->count;
    TRY(resolver_resolve(&parser->resolver, &typed, parser->specs));
    parser->ordinal++;
    for (size_t i = first; i < parser->specs->count; i++) {
        parser->specs->items[i].leader = i;
        parser->specs->items[i].ordinal = parser->ordinal;
    }
    return parser->specs->count > MOST_EVENTS ? error_usage("more than %d events", MOST_EVENTS)
                                              : NULL;
}

/* The kernel cannot group events of two core types or two uncore units. */
static const char *group_key(const struct event_spec *spec)
{
    return spec->cpus.count ? spec->pmu : "";
}

/* Makes the events from `first` on into one group, or one for each PMU if it has to be. */
static void form_groups(event_spec_list *specs, size_t first)
{
    CLEANUP(string_list_deinit) string_list keys = {0};
    for (size_t i = first; i < specs->count; i++) {
        if (!string_list_contains(&keys, group_key(&specs->items[i])))
            string_list_add(&keys, group_key(&specs->items[i]));
    }
    bool split = keys.count - string_list_contains(&keys, "") > 1;
    size_t count = specs->count - first, next = first;
    AUTO_FREE struct event_spec *members = xmemdup(specs->items + first, count * sizeof *members);
    for (size_t key = 0; key < (split ? keys.count : 1); key++) {
        size_t leader = next;
        for (size_t i = 0; i < count; i++) {
            if (split && strcmp(group_key(&members[i]), keys.items[key]) != 0)
                continue;
            struct event_spec *spec = &specs->items[next];
            *spec = members[i];
            spec->leader = leader;
            /* The kernel takes these two from the leader, and refuses them on a member. */
            if (next++ != leader)
                spec->attr.pinned = spec->attr.exclusive = false;
        }
    }
}

/* [NAME]{EVENT,...}[:MODIFIERS]. */
static struct error *parse_group(struct parser *parser, size_t name_length)
{
    const char *start = parser->at;
    AUTO_FREE char *name = take(parser, name_length);
    size_t first = parser->specs->count;
    do {
        parser->at++;
        TRY(parse_event(parser));
    } while (*parser->at == ',');
    if (*parser->at != '}')
        return error_usage(*parser->at == '{' ? "groups cannot nest, as in '%s'"
                                              : "the group '%s' lacks its closing brace",
                           start);
    parser->at++;
    AUTO_FREE char *modifiers = take_modifiers(parser);
    skip_blanks(parser);
    for (size_t i = first; i < parser->specs->count; i++) {
        TRY(modifiers_apply(modifiers, &parser->specs->items[i]));
        parser->specs->items[i].group_name = *name ? xstrdup(name) : NULL;
    }
    form_groups(parser->specs, first);
    return NULL;
}

static struct error *parse_list(struct parser *parser)
{
    for (;; parser->at++) {
        skip_blanks(parser);
        size_t name_length = strcspn(parser->at, "{,/:");
        TRY(parser->at[name_length] == '{' ? parse_group(parser, name_length)
                                           : parse_event(parser));
        if (!*parser->at)
            return NULL;
        if (*parser->at != ',')
            return error_usage("a comma is missing before '%s'", parser->at);
    }
}

struct error *event_specs_parse(const char *text, event_spec_list *specs)
{
    struct parser parser = {.at = text, .specs = specs};
    vector_for_each (spec, specs)
        parser.ordinal = MAX(parser.ordinal, spec->ordinal);
    size_t before = specs->count;
    struct error *error = parse_list(&parser);
    resolver_deinit(&parser.resolver);
    while (error && specs->count > before)
        event_spec_deinit(&specs->items[--specs->count]);
    return error;
}

void event_specs_add_probe(event_spec_list *specs, const char *text)
{
    vector_push(specs,
                (struct event_spec){.name = xstrdup(text),
                                    .attr = {.type = PERF_TYPE_TRACEPOINT, .exclude_guest = true},
                                    .probe = xstrdup(text),
                                    .ordinal = specs->count ? vector_last(specs)->ordinal + 1 : 1,
                                    .leader = specs->count,
                                    .scale = 1});
}

struct error *event_specs_add_default(event_spec_list *specs)
{
    size_t first = specs->count;
    TRY(event_specs_parse("cycles", specs));
    for (size_t i = first; i < specs->count; i++)
        specs->items[i].falls_back_to_clock = specs->items[i].most_precise = true;
    return NULL;
}

struct error *event_specs_set_filter(event_spec_list *specs, size_t first, const char *filter)
{
    bool taken = false;
    for (size_t i = first; i < specs->count; i++) {
        struct event_spec *spec = &specs->items[i];
        if (spec->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        AUTO_FREE char *earlier = spec->filter;
        spec->filter = earlier ? xasprintf("(%s) && (%s)", earlier, filter) : xstrdup(filter);
        taken = true;
    }
    return taken ? NULL : error_usage("a filter must follow the -e of a tracepoint or a probe");
}

struct error *event_specs_confine(event_spec_list *specs, bool to_user, bool to_kernel)
{
    if (to_user && to_kernel)
        return error_usage("choose one of --all-user and --all-kernel");
    vector_for_each (spec, specs) {
        if (spec->privilege_chosen || !(to_user || to_kernel))
            continue;
        spec->privilege_chosen = true;
        spec->attr.exclude_kernel = to_user;
        spec->attr.exclude_user = to_kernel;
    }
    return NULL;
}

#define OWNED_STRINGS(spec)                                                                        \
    {                                                                                              \
        &(spec)->name, &(spec)->tracepoint, &(spec)->probe, &(spec)->probed_file,                  \
            &(spec)->probe_filter, &(spec)->filter, &(spec)->pmu, &(spec)->group_name,             \
            &(spec)->unit, &(spec)->cgroup                                                         \
    }

event_spec_list event_specs_copy(const event_spec_list *specs)
{
    event_spec_list copies = {0};
    vector_for_each (spec, specs) {
        struct event_spec copy = *spec;
        char **const strings[] = OWNED_STRINGS(&copy);
        for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
            *strings[i] = *strings[i] ? xstrdup(*strings[i]) : NULL;
        copy.cpus = (int_list){0};
        vector_for_each (cpu, &spec->cpus)
            vector_push(&copy.cpus, *cpu);
        vector_push(&copies, copy);
    }
    return copies;
}

void event_spec_deinit(struct event_spec *spec)
{
    char **const strings[] = OWNED_STRINGS(spec);
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        free(*strings[i]);
    vector_deinit(&spec->cpus);
    *spec = (struct event_spec){0};
}

void event_specs_deinit(event_spec_list *specs)
{
    vector_for_each (spec, specs)
        event_spec_deinit(spec);
    vector_deinit(specs);
}
