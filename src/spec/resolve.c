#include "spec/resolve.h"

#include <linux/hw_breakpoint.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "spec/generic_events.h"
#include "spec/model_events.h"
#include "spec/terms.h"
#include "tracepoint/tracefs.h"

/* One event being resolved: its head, cut at the modifiers. */
struct request {
    struct resolver *resolver;
    const struct typed_event *typed;
    const char *name;
    const char *terms, *modifiers; /* "" when there are none */
    event_spec_list *specs;
};

static const struct pmus *machine_pmus(const struct request *request)
{
    struct resolver *resolver = request->resolver;
    if (!resolver->loaded)
        pmus_load(&resolver->pmus);
    resolver->loaded = true;
    return &resolver->pmus;
}

void resolver_deinit(struct resolver *resolver)
{
    pmus_deinit(&resolver->pmus);
}

static struct event_spec *add_spec(const struct request *request, const char *name, uint32_t type)
{
    vector_push(request->specs, (struct event_spec){.name = xstrdup(name),
                                                    .attr = {.type = type, .exclude_guest = true},
                                                    .scale = 1});
    return vector_last(request->specs);
}

static struct error *finish_spec(const struct request *request, const struct pmu *pmu,
                                 struct event_spec *spec)
{
    TRY(terms_apply(request->terms, pmu, spec));
    return modifiers_apply(request->modifiers, spec);
}

static bool is_core_type(const struct request *request, const struct pmu *pmu)
{
    return pmu->core && machine_pmus(request)->core_types > 1;
}

/* On a hybrid CPU a bare name gains its core type, as in cpu_atom/cycles/u. */
static struct event_spec *add_pmu_spec(const struct request *request, const struct pmu *pmu,
                                       bool bare)
{
    bool hybrid = is_core_type(request, pmu);
    AUTO_FREE char *name =
        hybrid && bare ? xasprintf("%s/%s%s%s/%s", pmu->name, request->name,
                                   *request->terms ? "," : "", request->terms, request->modifiers)
                       : xstrdup(request->typed->text);
    struct event_spec *spec = add_spec(request, name, pmu->type);
    spec->pmu = xstrdup(pmu->name);
    spec->uncore = pmu->uncore;
    spec->attr.exclude_guest = !pmu->uncore;
    if (hybrid || pmu->uncore) {
        vector_for_each (cpu, &pmu->cpus)
            vector_push(&spec->cpus, *cpu);
    }
    return spec;
}

static struct error *add_generic(const struct request *request, struct event_spec *generic)
{
    if (generic->attr.type == PERF_TYPE_SOFTWARE || machine_pmus(request)->core_types < 2) {
        struct event_spec *spec = add_spec(request, request->typed->text, generic->attr.type);
        spec->attr.config = generic->attr.config;
        spec->tool = generic->tool;
        spec->unit = TAKE(generic->unit);
        spec->scale = generic->scale;
        return finish_spec(request, NULL, spec);
    }
    vector_for_each (pmu, &machine_pmus(request)->list) {
        if (!pmu->core)
            continue;
        struct event_spec *spec = add_pmu_spec(request, pmu, true);
        spec->attr.type = generic->attr.type;
        spec->attr.config = generic->attr.config;
        terms_select_core_type(pmu, &spec->attr);
        TRY(finish_spec(request, NULL, spec));
    }
    return NULL;
}

static struct error *add_from_pmus(const struct request *request)
{
    size_t before = request->specs->count;
    bool exact = false;
    vector_for_each (pmu, &machine_pmus(request)->list)
        exact |= !strcmp(pmu->name, request->name);
    vector_for_each (pmu, &machine_pmus(request)->list) {
        if (exact ? !strcmp(pmu->name, request->name) : pmu_matches(pmu, request->name))
            TRY(finish_spec(request, pmu, add_pmu_spec(request, pmu, false)));
    }
    if (request->specs->count == before && !strcmp(request->name, "cpu") &&
        machine_pmus(request)->core_types > 1)
        return error_usage("this CPU is hybrid; name a core type from 'stint list pmu'");
    return NULL;
}

static struct error *add_aliases(const struct request *request)
{
    AUTO_FREE char *terms = xasprintf("%s,%s", request->name, request->terms);
    struct request with_alias = *request;
    with_alias.terms = terms;
    vector_for_each (pmu, &machine_pmus(request)->list) {
        CLEANUP(pmu_alias_deinit) struct pmu_alias alias = {0};
        if (pmu_find_alias(pmu, request->name, &alias))
            TRY(finish_spec(&with_alias, pmu, add_pmu_spec(request, pmu, true)));
    }
    return NULL;
}

/* Adds nothing if no event, PMU or alias has the name. */
static struct error *add_named(const struct request *request)
{
    CLEANUP(event_spec_deinit) struct event_spec generic = {.attr.type = PERF_TYPE_RAW, .scale = 1};
    if (generic_event_find(request->name, &generic) ||
        raw_event_parse(request->name, &generic.attr))
        return add_generic(request, &generic);
    size_t before = request->specs->count;
    if (request->typed->terms)
        TRY(add_from_pmus(request));
    return request->specs->count > before ? NULL : add_aliases(request);
}

static void offer_tracepoints(struct suggestions *suggestions, const char *system, const char *name)
{
    CLEANUP(string_list_deinit) string_list tracepoints = {0};
    error_discard(tracefs_match(system, name, &tracepoints));
    vector_for_each (tracepoint, &tracepoints)
        suggestions_offer(suggestions, *tracepoint);
}

static void add_model_name(void *names, const struct model_event *event)
{
    string_list_add(names, event->name);
}

static struct error *unknown_event(const struct request *request, const char *typed)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    for (const struct generic_event *event = generic_events; event->name; event++) {
        string_list_add(&names, event->name);
        if (event->alias)
            string_list_add(&names, event->alias);
    }
    cache_events_list(&names);
    vector_for_each (pmu, &machine_pmus(request)->list) {
        pmu_list_aliases(pmu, &names);
        if (request->typed->terms)
            string_list_add(&names, pmu->name);
    }
    model_events_for_each(add_model_name, &names);
    struct suggestions suggestions = {.typed = typed};
    vector_for_each (name, &names)
        suggestions_offer(&suggestions, *name);
    if (!suggestions.count)
        offer_tracepoints(&suggestions, "*", "*");
    return suggestions_advise(&suggestions, error_usage("this machine has no such event"), "",
                              "'stint list' names those it has");
}

static struct error *add_tracepoints(const struct request *request, const char *name)
{
    CLEANUP(string_list_deinit) string_list tracepoints = {0};
    TRY(tracefs_match(request->name, name, &tracepoints));
    vector_for_each (tracepoint, &tracepoints) {
        uint64_t id;
        TRY(tracefs_id(*tracepoint, &id));
        struct event_spec *spec = add_spec(request, *tracepoint, PERF_TYPE_TRACEPOINT);
        spec->attr.config = id;
        spec->tracepoint = xstrdup(*tracepoint);
        TRY(finish_spec(request, NULL, spec));
    }
    return NULL;
}

/* Cuts `text` at its first colon, and gives what follows; or NULL. */
static char *cut_at_colon(char *text)
{
    char *colon = text ? strchr(text, ':') : NULL;
    if (colon)
        *colon++ = '\0';
    return colon;
}

/* Adds nothing unless libpfm knows the name, which may hold colons of its own. */
static struct error *add_model_event(struct request request)
{
    AUTO_FREE char *name = xstrdup(request.typed->head);
    char *last = strrchr(name, ':');
    request.name = name;
    request.modifiers = request.typed->modifiers ? request.typed->modifiers : "";
    if (last && !request.typed->terms && modifiers_are_valid(last + 1)) {
        *last = '\0';
        request.modifiers = last + 1;
    }
    struct perf_event_attr encoded;
    if (!model_event_encode(name, &encoded))
        return NULL;
    const struct pmu *owner = NULL;
    vector_for_each (pmu, &machine_pmus(&request)->list) {
        if (pmu->type == encoded.type)
            owner = pmu;
    }
    struct event_spec *spec = owner ? add_pmu_spec(&request, owner, true)
                                    : add_spec(&request, request.typed->text, encoded.type);
    spec->attr.config = encoded.config;
    spec->attr.config1 = encoded.config1;
    spec->attr.config2 = encoded.config2;
    if (encoded.exclude_user != encoded.exclude_kernel)
        TRY(modifiers_apply(encoded.exclude_user ? "k" : "u", spec));
    return finish_spec(&request, owner, spec);
}

/* NAME[:MODIFIERS] or SYSTEM:NAME[:MODIFIERS]. */
static struct error *resolve_named(struct request request)
{
    size_t before = request.specs->count;
    AUTO_FREE char *first = xstrdup(request.typed->head);
    char *second = cut_at_colon(first), *third = cut_at_colon(second);
    request.name = first;
    CLEANUP(event_spec_deinit) struct event_spec generic = {0};
    bool named =
        !second || (!third && (modifiers_are_valid(second) || generic_event_find(first, &generic)));
    const char *in_head = named ? second : third;
    AUTO_FREE char *modifiers = xasprintf("%s%s", in_head ? in_head : "", request.modifiers);
    request.modifiers = modifiers;
    CLEANUP(error_destroyp)
    struct error *error = named ? add_named(&request) : add_tracepoints(&request, second);
    if (request.specs->count == before) {
        TRY(add_model_event(request));
        if (request.specs->count > before)
            return NULL;
    }
    if (error || request.specs->count > before)
        return TAKE(error);
    AUTO_FREE char *typed = named ? xstrdup(first) : xasprintf("%s:%s", first, second);
    return unknown_event(&request, typed);
}

static struct error *parse_access(const char *letters, uint32_t *access)
{
    *access = (strchr(letters, 'r') ? HW_BREAKPOINT_R : 0) |
              (strchr(letters, 'w') ? HW_BREAKPOINT_W : 0) |
              (strchr(letters, 'x') ? HW_BREAKPOINT_X : 0);
    if (letters[strspn(letters, "rwx")] || (*access > HW_BREAKPOINT_X) || !*access)
        return error_usage("the access is r, w, rw or x");
    return NULL;
}

/* mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]. */
static struct error *resolve_breakpoint(const struct request *request)
{
    AUTO_FREE char *head = xstrdup(request->typed->head);
    char *place = cut_at_colon(head), *access = cut_at_colon(place);
    char *modifiers = cut_at_colon(access);
    if (access && !modifiers && modifiers_are_valid(access))
        modifiers = TAKE(access);
    struct event_spec *spec = add_spec(request, request->typed->text, PERF_TYPE_BREAKPOINT);
    TRY(parse_access(access ? access : "rw", &spec->attr.bp_type));

    const char *address_text = strsep(&place, "/");
    uint64_t address, length = spec->attr.bp_type == HW_BREAKPOINT_X ? sizeof(long) : 4;
    if (!parse_unsigned(address_text, &address) ||
        (place && (!parse_unsigned(place, &length) || !length)))
        return error_usage("write it as mem:ADDRESS[/LENGTH][:ACCESS]");
    spec->attr.bp_addr = address;
    spec->attr.bp_len = length;
    /* A few hits at a sampling frequency would say nothing. */
    spec->period = 1;
    TRY(modifiers_apply(modifiers ? modifiers : "", spec));
    return finish_spec(request, NULL, spec);
}

static struct error *resolve_probe(const struct request *request)
{
    struct event_spec *spec = add_spec(request, request->typed->head, PERF_TYPE_TRACEPOINT);
    spec->probe = xstrdup(request->typed->head);
    return finish_spec(request, NULL, spec);
}

static struct error *resolve_marker(const struct request *request)
{
    size_t before = request->specs->count;
    struct error *error = resolve_named(*request);
    if (request->specs->count > before || !strchr(request->typed->head, ':'))
        return error;
    error_destroy(error);
    return resolve_probe(request);
}

struct error *resolver_resolve(struct resolver *resolver, const struct typed_event *typed,
                               event_spec_list *specs)
{
    struct request request = {.resolver = resolver,
                              .typed = typed,
                              .terms = typed->terms ? typed->terms : "",
                              .modifiers = typed->modifiers ? typed->modifiers : "",
                              .specs = specs};
    struct error *error = typed->form == FORM_BREAKPOINT ? resolve_breakpoint(&request)
                          : typed->form == FORM_PROBE    ? resolve_probe(&request)
                          : typed->form == FORM_MARKER   ? resolve_marker(&request)
                                                         : resolve_named(request);
    return error ? error_wrap(error, "event '%s'", typed->text) : NULL;
}
