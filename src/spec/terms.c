#include "spec/terms.h"

#include <ctype.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "spec/generic_events.h"

#define LARGEST_STACK_DUMP 65528
#define CORE_TYPE_SHIFT 32
#define MODIFIERS "ukhIGHpPSDWe"

static struct error *parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *value)
{
    if (parse_unsigned(text, value) && *value >= least && *value <= most)
        return NULL;
    if (most == UINT64_MAX)
        return error_usage("'%s' is not a number", text);
    return error_usage("'%s' is not a number from %" PRIu64 " to %" PRIu64, text, least, most);
}

static struct error *parse_stack_size(const char *text, struct call_graph_spec *call_graph)
{
    uint64_t size;
    TRY(parse_number(text, 1, LARGEST_STACK_DUMP, &size));
    call_graph->stack_size = (uint32_t)align_up(size, sizeof(uint64_t));
    return NULL;
}

static struct error *parse_max_stack(const char *text, struct call_graph_spec *call_graph)
{
    uint64_t depth;
    TRY(parse_number(text, 1, UINT16_MAX, &depth));
    call_graph->max_stack = (uint32_t)depth;
    return NULL;
}

struct error *call_graph_parse(const char *text, struct call_graph_spec *call_graph)
{
    static const struct {
        const char *name;
        enum call_graph_mode mode;
        struct error *(*parse_argument)(const char *text, struct call_graph_spec *call_graph);
    } modes[] = {
        {"fp", CALL_GRAPH_FP, parse_max_stack},
        {"dwarf", CALL_GRAPH_DWARF, parse_stack_size},
        {"auto", CALL_GRAPH_AUTO, parse_stack_size},
        {"lbr", CALL_GRAPH_LBR},
        {"no", CALL_GRAPH_NO},
        {"none", CALL_GRAPH_NO},
    };
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
        const char *rest = after_prefix(text, modes[i].name);
        if (!rest || (*rest && (*rest != ',' || !modes[i].parse_argument)))
            continue;
        call_graph->mode = modes[i].mode;
        return *rest ? modes[i].parse_argument(rest + 1, call_graph) : NULL;
    }
    return error_usage("'%s' is not a way to record stacks; use fp[,DEPTH], dwarf[,SIZE], "
                       "auto[,SIZE], lbr or no",
                       text);
}

static struct error *set_call_graph(const char *value, struct event_spec *spec)
{
    return call_graph_parse(value, &spec->call_graph);
}

static struct error *set_stack_size(const char *value, struct event_spec *spec)
{
    return parse_stack_size(value, &spec->call_graph);
}

static struct error *set_max_stack(const char *value, struct event_spec *spec)
{
    return parse_max_stack(value, &spec->call_graph);
}

static struct error *set_period(const char *value, struct event_spec *spec)
{
    spec->frequency = 0;
    return parse_number(value, 1, INT64_MAX, &spec->period);
}

static struct error *set_frequency(const char *value, struct event_spec *spec)
{
    spec->period = 0;
    return parse_number(value, 1, INT32_MAX, &spec->frequency);
}

static struct error *set_name(const char *value, struct event_spec *spec)
{
    if (!*value)
        return error_usage("the name is empty");
    free(spec->name);
    spec->name = xstrdup(value);
    return NULL;
}

static const struct {
    const char *name;
    struct error *(*set)(const char *value, struct event_spec *spec);
} common_terms[] = {
    {"call-graph", set_call_graph}, {"stack-size", set_stack_size}, {"max-stack", set_max_stack},
    {"period", set_period},         {"freq", set_frequency},        {"name", set_name},
};

static const char *const config_terms[] = {"config", "config1", "config2"};

void terms_select_core_type(const struct pmu *pmu, struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_RAW)
        attr->type = pmu->type;
    else
        attr->config |= (uint64_t)pmu->type << CORE_TYPE_SHIFT;
}

bool raw_event_parse(const char *name, struct perf_event_attr *attr)
{
    if (*name++ != 'r')
        return false;
    AUTO_FREE char *number = xasprintf("%s%s", after_prefix(name, "0x") ? "" : "0x", name);
    uint64_t config;
    if (!parse_unsigned(number, &config))
        return false;
    attr->config = config;
    return true;
}

/* As in cpu_core/cycles/, where the PMU has no alias of that name. */
static bool apply_generic_event(const char *name, const struct pmu *pmu, struct event_spec *spec)
{
    CLEANUP(event_spec_deinit) struct event_spec generic = {0};
    if (!pmu->core || !generic_event_find(name, &generic) ||
        generic.attr.type == PERF_TYPE_SOFTWARE)
        return false;
    spec->attr.type = generic.attr.type;
    spec->attr.config = generic.attr.config;
    if (spec->cpus.count)
        terms_select_core_type(pmu, &spec->attr);
    return true;
}

static struct error *unknown_term(const char *name, const struct pmu *pmu)
{
    CLEANUP(string_list_deinit) string_list known = {0};
    if (pmu)
        pmu_list_formats(pmu, &known);
    for (size_t i = 0; pmu && i < ARRAY_SIZE(config_terms); i++)
        string_list_add(&known, config_terms[i]);
    for (size_t i = 0; i < ARRAY_SIZE(common_terms); i++)
        string_list_add(&known, common_terms[i].name);
    AUTO_FREE char *list = string_list_join(&known, ", ");
    AUTO_FREE char *advice = xasprintf("the terms are %s", list);
    if (pmu)
        pmu_list_aliases(pmu, &known);
    struct suggestions suggestions = {.typed = name};
    vector_for_each (word, &known)
        suggestions_offer(&suggestions, *word);
    return suggestions_advise(&suggestions, error_usage("no such term"), "", advice);
}

static char *find_format(const char *name, const struct pmu *pmu)
{
    for (size_t i = 0; i < ARRAY_SIZE(config_terms); i++) {
        if (!strcmp(name, config_terms[i]))
            return xasprintf("%s:0-63", name);
    }
    return pmu_read_format(pmu, name);
}

struct term {
    char *name, *value; /* `value` is NULL for a bare word */
};

struct terms {
    char *text; /* holds the strings */
    VECTOR(struct term) list;
};

static void terms_deinit(struct terms *terms)
{
    free(terms->text);
    vector_deinit(&terms->list);
}

/* Blanks and quotes are dropped, except that single quotes protect what they hold. */
static struct terms split_terms(const char *text)
{
    struct terms terms = {.text = xstrdup(text)};
    char *end = terms.text;
    struct term term = {end};
    for (bool quoted = false;; text++) {
        if (*text == '\'') {
            quoted = !quoted;
        } else if (!*text || (!quoted && *text == ',')) {
            *end++ = '\0';
            if (*term.name || term.value)
                vector_push(&terms.list, term);
            if (!*text)
                return terms;
            term = (struct term){end};
        } else if (!quoted && *text == '=' && !term.value) {
            *end++ = '\0';
            term.value = end;
        } else if (quoted || !isspace((uint8_t)*text)) {
            *end++ = *text;
        }
    }
}

static struct error *apply_term(const struct term *term, const struct pmu *pmu,
                                struct event_spec *spec)
{
    for (size_t i = 0; i < ARRAY_SIZE(common_terms); i++) {
        if (!strcmp(term->name, common_terms[i].name))
            return term->value ? common_terms[i].set(term->value, spec)
                               : error_usage("it needs a value, as in %s=VALUE", term->name);
    }
    if (!pmu)
        return unknown_term(term->name, NULL);
    AUTO_FREE char *format = find_format(term->name, pmu);
    if (format) {
        uint64_t value = 1;
        if (term->value)
            TRY(parse_number(term->value, 0, UINT64_MAX, &value));
        return pmu_format_store(format, value, &spec->attr);
    }
    if (!term->value &&
        (apply_generic_event(term->name, pmu, spec) || raw_event_parse(term->name, &spec->attr)))
        return NULL;
    return unknown_term(term->name, pmu);
}

static bool has_term(const struct terms *terms, const char *name)
{
    vector_for_each (term, &terms->list) {
        if (term->name && !strcmp(term->name, name))
            return true;
    }
    return false;
}

static struct error *apply_alias(struct pmu_alias *alias, const struct terms *typed,
                                 const struct pmu *pmu, struct event_spec *spec)
{
    CLEANUP(terms_deinit) struct terms terms = split_terms(alias->terms);
    vector_for_each (term, &terms.list) {
        if (!term->value || strcmp(term->value, "?") != 0) {
            struct error *error = apply_term(term, pmu, spec);
            if (error)
                return error_wrap(error, "sysfs gives it the term '%s'", term->name);
        } else if (!has_term(typed, term->name)) {
            return error_usage("it needs the term %s=VALUE", term->name);
        }
    }
    free(spec->unit);
    spec->unit = TAKE(alias->unit);
    spec->scale = alias->scale;
    spec->is_level = alias->is_level;
    spec->per_package = alias->per_package;
    return NULL;
}

struct error *terms_apply(const char *text, const struct pmu *pmu, struct event_spec *spec)
{
    CLEANUP(terms_deinit) struct terms terms = split_terms(text);
    /* Aliases go first, so that a typed term overrides theirs wherever it stands. */
    vector_for_each (term, &terms.list) {
        CLEANUP(pmu_alias_deinit) struct pmu_alias alias = {0};
        const char *name = term->value && !strcmp(term->name, "event") ? term->value : term->name;
        if (pmu && (!term->value || name == term->value) && pmu_find_alias(pmu, name, &alias)) {
            TRY(apply_alias(&alias, &terms, pmu, spec));
            term->name = NULL;
        }
    }
    vector_for_each (term, &terms.list) {
        struct error *error = term->name ? apply_term(term, pmu, spec) : NULL;
        if (error)
            return error_wrap(error, "'%s'", term->name);
    }
    return NULL;
}

bool modifiers_are_valid(const char *modifiers)
{
    return *modifiers && !modifiers[strspn(modifiers, MODIFIERS)];
}

struct error *modifiers_apply(const char *modifiers, struct event_spec *spec)
{
    struct perf_event_attr *attr = &spec->attr;
    if (strpbrk(modifiers, "ukh") && !spec->privilege_chosen) {
        spec->privilege_chosen = true;
        attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = true;
    }
    if (strchr(modifiers, 'G')) {
        attr->exclude_guest = false;
        attr->exclude_host = true;
    }
    for (const char *letter = modifiers; *letter; letter++) {
        if (!strchr(MODIFIERS, *letter))
            return error_usage("'%c' is not a modifier; the modifiers are " MODIFIERS, *letter);
        if (*letter == 'p' && attr->precise_ip == 3)
            return error_usage("the most precise level is ppp");
        attr->precise_ip += *letter == 'p';
        attr->exclude_user &= *letter != 'u';
        attr->exclude_kernel &= *letter != 'k';
        attr->exclude_hv &= *letter != 'h';
        attr->exclude_host &= *letter != 'H';
        attr->exclude_idle |= *letter == 'I';
        attr->pinned |= *letter == 'D';
        attr->exclusive |= *letter == 'e';
        spec->most_precise |= *letter == 'P';
        spec->sample_read |= *letter == 'S';
        spec->weak_group |= *letter == 'W';
    }
    return NULL;
}
