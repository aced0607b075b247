#include "analysis/spans/span_rule.h"

#include "analysis/profile/field_set.h"
#include "analysis/sched/changes.h"
#include "analysis/spans/span_presets.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "event/lacks.h"
#include "pipeline/scan/scan_warnings.h"
#include "probe/call_fields.h"
#include "probe/code/names.h"
#include "probe/probe_event.h"
#include "tracepoint/format.h"

/* The kernel arms at most this many return probes in one thread. */
#define DEEPEST_USER_RETURN_PROBE 64

struct planner {
    struct span_plan *plan;
    const struct span_choice *choice;
    const struct recording *recording;
};

static bool find_key_part(const struct event_desc *event, const char *name, struct key_part *part)
{
    *part = (struct key_part){KEY_FIELD, field_find(event, name)};
    if (!strcmp(name, "common_pid") ||
        (!part->field && (!strcmp(name, "tid") || !strcmp(name, "thread"))))
        part->source = KEY_THREAD;
    else if (!part->field && (!strcmp(name, "tgid") || !strcmp(name, "pid")))
        part->source = KEY_PROCESS;
    else if (!part->field && !strcmp(name, "cpu") && event->sample.cpu)
        part->source = KEY_CPU;
    return part->field || part->source != KEY_FIELD;
}

static struct error *refuse_field(const struct event_desc *event, const char *name)
{
    struct suggestions suggestions = {.typed = name};
    for (size_t i = 0; event->format && i < event->format->field_count; i++)
        suggestions_offer(&suggestions, event->format->fields[i].name);
    return suggestions_advise(
        &suggestions, error_usage("%s has no field '%s'", event->name, name), "",
        "a key is tid, tgid, cpu, or a field that 'stint evlist --trace-fields' shows");
}

/* In "A=B" a begin has A and an end B. A stage has whichever it can. */
static struct error *bind_key(struct span_binding *binding, const struct event_desc *event,
                              const char *key)
{
    CLEANUP(string_list_deinit) string_list parts = {0};
    string_list_split(&parts, key, ",");
    if (!parts.count || parts.count > MOST_KEY_FIELDS)
        return error_usage("a key has 1 to %d fields", MOST_KEY_FIELDS);
    vector_for_each (text, &parts) {
        char *second = strchr(*text, '=');
        if (second)
            *second++ = '\0';
        enum mark_role role = binding->model.role;
        bool use_second =
            second && (role == MARK_END || (role == MARK_STAGE && !field_find(event, *text) &&
                                            field_find(event, second)));
        const char *name = use_second ? second : *text;
        if (!find_key_part(event, name, &binding->key[binding->key_size++]))
            return refuse_field(event, name);
        binding->of_thread |= binding->key[binding->key_size - 1].source == KEY_THREAD;
    }
    return NULL;
}

static struct error *bind_part(const struct planner *planner, const struct event_desc *event,
                               const struct span_part *part, struct span_binding binding)
{
    const struct recording_info *info = &planner->recording->info;
    if (!event->sample.time)
        return error_create("the samples of %s have no times; record with -T", event->name);
    scan_warn_if_sampled(planner->recording, event);
    binding.model.rule = planner->plan->rules;
    binding.model.role = (uint8_t)part->role;
    binding.model.flags = part->flags;
    binding.refine = part->refine;
    binding.is_system_call = trace_format_matches(event->format, "*syscalls:sys_enter*");
    binding.result = part->result ? field_find(event, part->result) : NULL;
    binding.arch = info->arch_name ? info->arch : ARCH_NATIVE;
    binding.on_this_machine = planner->choice->on_this_machine;
    TRY(bind_key(&binding, event, part->key));
    for (size_t i = 0; i < ARRAY_SIZE(part->fields) && part->fields[i]; i++) {
        binding.fields[i] = field_find(event, part->fields[i]);
        if (!binding.fields[i])
            return error_create("%s lacks its usual field '%s'", event->name, part->fields[i]);
    }
    /* One sample may end a span and begin the next, so ends go first. */
    span_binding_list *list = &planner->plan->by_event.items[event->index];
    vector_push(list, binding);
    if (part->role == MARK_END) {
        memmove(list->items + 1, list->items, (list->count - 1) * sizeof binding);
        list->items[0] = binding;
    }
    return NULL;
}

static void end_rule(const struct planner *planner, const char *title, const char *kind)
{
    planner->plan->rules++;
    string_list_add(&planner->plan->kinds, kind);
    if (!string_list_contains(&planner->plan->titles, title))
        string_list_add(&planner->plan->titles, title);
}

static struct error *bind_form(const struct planner *planner, const struct span_part *parts,
                               bool *found)
{
    *found = parts->event != NULL;
    for (size_t i = 0; *found && i < MOST_PARTS; i++)
        *found = recording_info_has_tracepoint(&planner->recording->info, parts[i].event);
    for (size_t i = 0; *found && i < MOST_PARTS; i++) {
        vector_for_each (event, &planner->recording->info.events.list) {
            if (trace_format_matches((*event)->format, parts[i].event))
                TRY(bind_part(planner, *event, &parts[i], (struct span_binding){0}));
        }
    }
    return NULL;
}

static bool bind_scheduler(const struct planner *planner)
{
    const struct event_table *events = &planner->recording->info.events;
    CLEANUP(change_reader_deinit) struct change_reader reader = {0};
    change_reader_bind(&reader, events);
    planner->plan->has_run_queue = reader.has_switches && reader.has_wakeups;
    planner->plan->run_queue_rule = planner->plan->rules;
    vector_for_each (event, &events->list) {
        if (planner->plan->has_run_queue && change_reader_traces(&reader, *event))
            scan_warn_if_sampled(planner->recording, *event);
    }
    return planner->plan->has_run_queue;
}

static bool has_frames(const struct planner *planner, const struct event_desc *event)
{
    const struct call_fields *fields = &planner->plan->call_fields.items[event->index];
    return fields->site && fields->frame;
}

static struct error *bind_calls(const struct planner *planner, const struct event_desc *begin,
                                const struct event_desc *end, struct span_binding model)
{
    model.by_frame = planner->plan->is_timed = true;
    TRY(bind_part(planner, begin, &(struct span_part){.role = MARK_BEGIN, .key = "common_pid"},
                  model));
    return bind_part(planner, end,
                     &(struct span_part){.role = MARK_END, .key = "common_pid", .result = "ret"},
                     model);
}

/* Without a `key`, they pair up within a thread. */
static struct error *bind_pair(const struct planner *planner, const struct event_desc *begin,
                               const struct event_desc *end, const char *key, const char *name)
{
    struct span_binding model = {.name = catalog_add_name(planner->recording->catalog, name)};
    if (!key && has_frames(planner, begin) && has_frames(planner, end) &&
        probe_events_pair_up(begin->name, end->name))
        return bind_calls(planner, begin, end, model);
    key = key ?: "common_pid";
    bool returns = end->format && trace_format_field(end->format, "__probe_ret_ip");
    bool in_kernel = after_prefix(end->name, "kretprobe:") ||
                     (end->format && !strcmp(end->format->system, "probe"));
    model.model.most_depth = returns && !in_kernel ? DEEPEST_USER_RETURN_PROBE : 0;
    planner->plan->has_return_probes |= model.model.most_depth > 0;
    TRY(bind_part(planner, begin, &(struct span_part){NULL, MARK_BEGIN, key, .flags = MARK_NESTS},
                  model));
    return bind_part(planner, end, &(struct span_part){NULL, MARK_END, key, .result = "ret"},
                     model);
}

/* The entry probe that goes with a return probe, else NULL. */
static const struct event_desc *entry_of(const struct recording_info *info,
                                         const struct event_desc *end)
{
    struct probe_event probe;
    bool is_for_one_run = probe_event_parse(end->name, &probe) && probe.is_return;
    for (size_t i = 0; is_for_one_run && i < info->events.list.count; i++) {
        if (probe_events_pair_up(info->events.list.items[i]->name, end->name))
            return info->events.list.items[i];
    }
    if (!ends_with(end->name, "__return"))
        return NULL;
    AUTO_FREE char *name = xstrndup(end->name, strlen(end->name) - strlen("__return"));
    return recording_info_event(info, name);
}

/* The SYMBOL of a probe's event, of GROUP:SYMBOL or of [PATH:]SYMBOL, for the caller to free. */
static char *symbol_of(const char *name)
{
    struct probe_event probe;
    if (probe_event_parse(name, &probe) && !after_prefix(name, "sdt_"))
        return xstrndup(probe.point, probe.point_length);
    const char *symbol = probe_path_end(name) ? probe_path_end(name) + 1 : name;
    return xstrndup(symbol, (size_t)(probe_name_end(symbol, " \t") - symbol));
}

static struct error *bind_functions(const struct planner *planner, const char *only, bool *found)
{
    const struct recording_info *info = &planner->recording->info;
    AUTO_FREE char *wanted = only ? symbol_of(only) : NULL;
    *found = false;
    vector_for_each (end, &info->events.list) {
        const struct event_desc *begin = entry_of(info, *end);
        AUTO_FREE char *symbol = begin ? symbol_of(begin->name) : NULL;
        if (!begin || (only && (strcmp(wanted, symbol) != 0 ||
                                planner->plan->by_event.items[begin->index].count)))
            continue;
        TRY(bind_pair(planner, begin, *end, NULL, symbol));
        end_rule(planner, "func", "func");
        *found = true;
        if (only)
            break;
    }
    return NULL;
}

static struct error *bind_preset(const struct planner *planner, const struct preset *preset,
                                 bool required)
{
    bool found = preset->from_scheduler && bind_scheduler(planner);
    for (size_t i = 0; !found && i < ARRAY_SIZE(preset->forms); i++)
        TRY(bind_form(planner, preset->forms[i], &found));
    planner->plan->has_locks |= found && preset->has_locks;
    if (found)
        end_rule(planner, preset->title, preset->title);
    if (found || !required)
        return NULL;
    return error_create("%s lacks the events for --%s; record with -e %s%s%s",
                        planner->recording->name, preset->title, preset->begins,
                        preset->ends ? "," : " --switch-events", preset->ends ?: "");
}

static struct error *find_event(const struct planner *planner, const char *typed,
                                const struct event_desc **event)
{
    const struct recording_info *info = &planner->recording->info;
    /* What was typed may carry terms, which the recorded name may or may not have kept. */
    struct probe_event probe;
    const char *name = probe_event_parse(typed, &probe) ? probe.point : typed;
    AUTO_FREE char *plain = xstrndup(typed, (size_t)(probe_name_end(name, "/") - typed));
    *event = recording_info_event(info, typed);
    *event = *event ? *event : recording_info_event(info, plain);
    struct suggestions suggestions = {.typed = typed};
    vector_for_each (other, &info->events.list) {
        if (!*event && (*other)->format && !strcmp((*other)->format->name, typed))
            *event = *other;
    }
    if (*event)
        return NULL;
    vector_for_each (other, &info->events.list)
        suggestions_offer(&suggestions, (*other)->name);
    return suggestions_advise(&suggestions,
                              error_create("%s has no event '%s'", planner->recording->name, typed),
                              "", "'stint evlist' lists its events");
}

static struct error *bind_general(const struct planner *planner)
{
    const struct span_choice *choice = planner->choice;
    const char *key = choice->key ? choice->key : "common_pid";
    const struct event_desc *begin, *end, *stage;
    TRY(find_event(planner, choice->begin, &begin));
    TRY(find_event(planner, choice->end, &end));
    AUTO_FREE char *name = xasprintf("%s -> %s", begin->name, end->name);
    TRY(bind_pair(planner, begin, end, choice->stages.count ? key : choice->key, name));
    for (size_t i = 0; i < choice->stages.count; i++) {
        TRY(find_event(planner, choice->stages.items[i], &stage));
        TRY(bind_part(planner, stage, &(struct span_part){NULL, MARK_STAGE, key},
                      (struct span_binding){.model.stage = (uint8_t)i}));
    }
    end_rule(planner, name, "pair");
    return NULL;
}

static void note_event(struct span_plan *plan, const struct event_desc *event)
{
    const struct trace_format *format = event->format ?: &(struct trace_format){0};
    vector_push(
        &plan->call_fields,
        (struct call_fields){.site = trace_format_field(format, CALL_FIELD_SITE),
                             .frame = trace_format_field(format, CALL_FIELD_FRAME),
                             .bias = trace_format_field(format, CALL_FIELD_BIAS),
                             .goroutine = trace_format_field(format, CALL_FIELD_GOROUTINE),
                             .stack_top = trace_format_field(format, CALL_FIELD_STACK_TOP)});
    plan->is_timed |= event->cost.plain > 0;
}

struct error *span_plan_init(struct span_plan *plan, const struct span_choice *choice,
                             const struct recording *recording)
{
    *plan = (struct span_plan){0};
    struct planner planner = {plan, choice, recording};
    TRY(span_choice_check(choice));
    if (!choice->begin)
        TRY(events_require_fields(&recording->info.events, recording->name,
                                  "a span without --begin and --end"));
    vector_extend(&plan->by_event, recording->info.events.list.count);
    vector_for_each (event, &recording->info.events.list)
        note_event(plan, *event);
    if (choice->begin)
        TRY(bind_general(&planner));
    vector_for_each (function, &choice->functions) {
        bool found;
        TRY(bind_functions(&planner, *function, &found));
        if (!found)
            return error_create("%s has no entry and return probes for %s; capture them with "
                                "'stint spans --func %s -- COMMAND'",
                                recording->name, *function, *function);
    }
    bool takes_all = span_choice_is_empty(choice);
    for (enum span_preset preset = 0; preset < PRESET_COUNT; preset++) {
        if (choice->presets[preset] || (takes_all && !span_presets[preset].only_when_asked))
            TRY(bind_preset(&planner, &span_presets[preset], choice->presets[preset]));
    }
    plan->has_futexes = choice->presets[PRESET_LOCKS];
    if (takes_all)
        TRY(bind_functions(&planner, NULL, &(bool){false}));
    if (plan->rules)
        return NULL;
    return error_create("%s has no known pair of events; name one with --begin and --end, or "
                        "capture one, as in 'stint spans --syscalls -- COMMAND'",
                        recording->name);
}

void span_plan_deinit(struct span_plan *plan)
{
    vector_for_each (list, &plan->by_event)
        vector_deinit(list);
    vector_deinit(&plan->by_event);
    vector_deinit(&plan->call_fields);
    string_list_deinit(&plan->titles);
    string_list_deinit(&plan->kinds);
}
