#include "analysis/spans/span_rule.h"

#include "analysis/profile/field_set.h"
#include "analysis/spans/span_names.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "pipeline/scan/scan_warnings.h"
#include "tracepoint/format.h"

/* The kernel arms at most this many return probes in one thread. */
#define DEEPEST_USER_RETURN_PROBE 64

/* One event's part in a preset. `fields` are for `refine`; the last may be absent. */
struct part {
    const char *event; /* a glob over "system:name" */
    enum mark_role role;
    const char *key;
    span_refiner *refine;
    const char *fields[3];
    const char *result;
    uint8_t flags;
};

/* Of a preset's rows, the first whose first part the recording has is used. */
static const struct preset_row {
    enum span_preset preset;
    struct part parts[4];
    const char *stand_in; /* for the first part's event, if the recording lacks that */
} preset_rows[] = {
    {PRESET_LOCKS,
     {{"syscalls:sys_enter_futex", MARK_BEGIN, "tid", refine_futex, {"uaddr", "op", "val"}},
      {"syscalls:sys_exit_futex", MARK_END, "tid", .result = "ret"}}},
    {PRESET_LOCKS,
     {{"raw_syscalls:sys_enter", MARK_BEGIN, "tid", refine_raw_futex, {"id", "args"}},
      {"raw_syscalls:sys_exit", MARK_END, "tid", refine_raw_futex, {"id"}, "ret"}}},
    {PRESET_SYSCALLS,
     {{"raw_syscalls:sys_enter", MARK_BEGIN, "tid", refine_syscall, {"id"}},
      {"raw_syscalls:sys_exit", MARK_END, "tid", refine_syscall, {"id"}, "ret"}}},
    {PRESET_SYSCALLS,
     {{"syscalls:sys_enter_*", MARK_BEGIN, "tid", refine_named_syscall},
      {"syscalls:sys_exit_*", MARK_END, "tid", refine_named_syscall, .result = "ret"}}},
    {PRESET_RUNQ,
     {{"sched:sched_wakeup",
       MARK_BEGIN,
       "pid",
       refine_wakeup,
       {"pid", "comm"},
       .flags = MARK_YIELDS},
      {"sched:sched_wakeup_new",
       MARK_BEGIN,
       "pid",
       refine_wakeup,
       {"pid", "comm"},
       .flags = MARK_YIELDS},
      {"sched:sched_switch", MARK_END, "next_pid", refine_switch_in, {"next_pid"}},
      {"sched:sched_switch",
       MARK_CANCEL,
       "prev_pid",
       refine_switch_out,
       {"prev_pid", "prev_state"}}},
     .stand_in = "sched:sched_waking"},
    {PRESET_BLOCK,
     {{"block:block_rq_issue", MARK_BEGIN, "dev", refine_request, {"dev", "sector"}},
      {"block:block_rq_complete", MARK_END, "dev", refine_request, {"dev", "sector"}, "error"}}},
    {PRESET_IRQ,
     {{"irq:irq_handler_entry", MARK_BEGIN, "cpu,irq", refine_by_field, {"name"}},
      {"irq:irq_handler_exit", MARK_END, "cpu,irq"}}},
};

struct planner {
    struct span_plan *plan;
    const struct span_choice *choice;
    const struct recording *recording;
};

static bool has_event(const struct planner *planner, const char *glob)
{
    vector_for_each (event, &planner->recording->info.events.list) {
        if (trace_format_matches((*event)->format, glob))
            return true;
    }
    return false;
}

static bool has_switch_records(const struct planner *planner)
{
    vector_for_each (event, &planner->recording->info.events.list) {
        if ((*event)->attr.context_switch)
            return true;
    }
    return false;
}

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
                               const struct part *part, struct span_binding binding)
{
    const struct recording_info *info = &planner->recording->info;
    if (!event->sample.time)
        return error_create("the samples of %s have no times; record with -T", event->name);
    scan_warn_if_sampled(planner->recording, event);
    binding.model.rule = planner->plan->rules;
    binding.model.role = (uint8_t)part->role;
    binding.model.flags = part->flags;
    binding.refine = part->refine;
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

static void end_rule(const struct planner *planner, const char *title)
{
    planner->plan->rules++;
    if (!string_list_contains(&planner->plan->titles, title))
        string_list_add(&planner->plan->titles, title);
}

static struct error *bind_row(const struct planner *planner, struct preset_row row, bool *found)
{
    bool by_records = span_presets[row.preset].switch_records && has_switch_records(planner);
    if (row.stand_in && !has_event(planner, row.parts[0].event))
        row.parts[0].event = row.stand_in;
    *found = has_event(planner, row.parts[0].event);
    for (const struct part *part = row.parts;
         part < row.parts + ARRAY_SIZE(row.parts) && part->event; part++)
        *found &= part->role != MARK_END || by_records || has_event(planner, part->event);
    if (!*found)
        return NULL;
    for (const struct part *part = row.parts;
         part < row.parts + ARRAY_SIZE(row.parts) && part->event; part++) {
        vector_for_each (event, &planner->recording->info.events.list) {
            if (trace_format_matches((*event)->format, part->event) &&
                (!by_records || part->role == MARK_BEGIN))
                TRY(bind_part(planner, *event, part, (struct span_binding){0}));
        }
    }
    planner->plan->has_locks |= row.preset == PRESET_LOCKS;
    if (by_records)
        planner->plan->switch_rule = planner->plan->rules + 1;
    end_rule(planner, span_presets[row.preset].title);
    return NULL;
}

static struct error *bind_pair(const struct planner *planner, const struct event_desc *begin,
                               const struct event_desc *end, const char *key, const char *name)
{
    struct span_binding model = {.name = catalog_add_name(planner->recording->catalog, name)};
    bool returns = end->format && trace_format_field(end->format, "__probe_ret_ip");
    bool in_kernel = after_prefix(end->name, "kretprobe:") ||
                     (end->format && !strcmp(end->format->system, "probe"));
    model.model.most_depth = returns && !in_kernel ? DEEPEST_USER_RETURN_PROBE : 0;
    planner->plan->has_return_probes |= model.model.most_depth > 0;
    TRY(bind_part(planner, begin, &(struct part){NULL, MARK_BEGIN, key, .flags = MARK_NESTS},
                  model));
    return bind_part(planner, end, &(struct part){NULL, MARK_END, key, .result = "ret"}, model);
}

/* The name of the entry probe that goes with a return probe, for the caller to free; else NULL. */
static char *entry_probe_of(const char *name)
{
    if (after_prefix(name, "uretprobe:") || after_prefix(name, "kretprobe:"))
        return xasprintf("%cprobe%s", name[0], strchr(name, ':'));
    return ends_with(name, "__return") ? xstrndup(name, strlen(name) - strlen("__return")) : NULL;
}

/* The SYMBOL of "GROUP:SYMBOL", "kprobe:SYMBOL", "uprobe:PATH:SYMBOL" or "PATH:SYMBOL". */
static const char *symbol_of(const char *name)
{
    const char *symbol = name;
    for (const char *at = name; *at; at++) {
        if (at[0] == ':' && at[1] == ':')
            break;
        symbol = at[0] == ':' ? at + 1 : symbol;
    }
    return symbol;
}

static struct error *bind_functions(const struct planner *planner, const char *only, bool *found)
{
    const struct recording_info *info = &planner->recording->info;
    *found = false;
    vector_for_each (end, &info->events.list) {
        AUTO_FREE char *entry = entry_probe_of((*end)->name);
        const struct event_desc *begin = entry ? recording_info_event(info, entry) : NULL;
        if (!begin || (only && (strcmp(symbol_of(only), symbol_of(entry)) != 0 ||
                                planner->plan->by_event.items[begin->index].count)))
            continue;
        TRY(bind_pair(planner, begin, *end, "tid", symbol_of(entry)));
        end_rule(planner, span_presets[PRESET_FUNCTIONS].title);
        *found = true;
        if (only)
            break;
    }
    return NULL;
}

static struct error *bind_preset(const struct planner *planner, enum span_preset preset,
                                 bool required)
{
    bool found = false;
    if (preset == PRESET_FUNCTIONS)
        TRY(bind_functions(planner, NULL, &found));
    for (size_t i = 0; !found && i < ARRAY_SIZE(preset_rows); i++) {
        if (preset_rows[i].preset == preset)
            TRY(bind_row(planner, preset_rows[i], &found));
    }
    if (found || !required)
        return NULL;
    return error_create("%s lacks the events for --%s; record with -e %s%s%s",
                        planner->recording->file.name, span_presets[preset].title,
                        span_presets[preset].begins,
                        span_presets[preset].ends ? "," : " --switch-events",
                        span_presets[preset].ends ? span_presets[preset].ends : "");
}

static struct error *find_event(const struct planner *planner, const char *typed,
                                const struct event_desc **event)
{
    const struct recording_info *info = &planner->recording->info;
    /* What was typed may carry terms, which the recorded name may or may not have kept. */
    AUTO_FREE char *plain = xstrndup(typed, strcspn(typed, "/"));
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
    return suggestions_advise(
        &suggestions, error_create("%s has no event '%s'", planner->recording->file.name, typed),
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
    TRY(bind_pair(planner, begin, end, key, name));
    for (size_t i = 0; i < choice->stages.count; i++) {
        TRY(find_event(planner, choice->stages.items[i], &stage));
        TRY(bind_part(planner, stage, &(struct part){NULL, MARK_STAGE, key},
                      (struct span_binding){.model.stage = (uint8_t)i}));
    }
    end_rule(planner, name);
    return NULL;
}

struct error *span_plan_init(struct span_plan *plan, const struct span_choice *choice,
                             const struct recording *recording)
{
    *plan = (struct span_plan){0};
    struct planner planner = {plan, choice, recording};
    TRY(span_choice_check(choice));
    vector_extend(&plan->by_event, recording->info.events.list.count);
    if (choice->begin)
        TRY(bind_general(&planner));
    vector_for_each (function, &choice->functions) {
        bool found;
        TRY(bind_functions(&planner, *function, &found));
        if (!found)
            return error_create("%s has no entry and return probes for %s; capture them with "
                                "'stint spans --func %s -- COMMAND'",
                                recording->file.name, *function, *function);
    }
    /* Lock waits are system calls too, so unasked they would count twice. */
    for (enum span_preset preset = 0; preset < PRESET_COUNT; preset++) {
        if (choice->presets[preset] || (span_choice_is_empty(choice) && preset != PRESET_LOCKS))
            TRY(bind_preset(&planner, preset, choice->presets[preset]));
    }
    if (plan->rules)
        return NULL;
    return error_create("%s has no known pair of events; name one with --begin and --end, or "
                        "capture one, as in 'stint spans --syscalls -- COMMAND'",
                        recording->file.name);
}

void span_plan_deinit(struct span_plan *plan)
{
    vector_for_each (list, &plan->by_event)
        vector_deinit(list);
    vector_deinit(&plan->by_event);
    string_list_deinit(&plan->titles);
}
