#include "text/spans/span_figures.h"

static void put_figures(struct json *json, const struct statistics *durations)
{
    for (size_t i = 0; i < ARRAY_SIZE(span_columns); i++)
        json_unsigned(json, span_columns[i].json_name,
                      figure_value(durations, span_columns[i].figure));
}

static void put_histogram(struct json *json, const struct statistics *durations)
{
    uint64_t counts[POWERS];
    struct interval used = durations_by_power(durations, counts);
    json_begin_array(json, "histogram");
    for (uint64_t power = used.from; power < used.until; power++) {
        json_begin_object(json, NULL);
        json_unsigned(json, "from_ns", power_start(power));
        json_unsigned(json, "until_ns", power_start(power + 1));
        json_unsigned(json, "count", counts[power]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_finished_amount(struct json *json, struct amount amount)
{
    json_unsigned(json, "count", amount.count);
    json_unsigned(json, "total_ns", amount.weight);
}

static void put_open_amount(struct json *json, struct amount amount)
{
    json_unsigned(json, "open", amount.count);
    json_unsigned(json, "open_ns", amount.weight);
}

static void put_only_open(struct json *json, struct amount amount)
{
    put_finished_amount(json, (struct amount){0});
    put_open_amount(json, amount);
}

static void put_blame(struct json *json, struct amount amount)
{
    json_unsigned(json, "total_ns", amount.weight);
}

/* All of them, so that they add up to the row. `entry` may be NULL. */
static void put_stacks(struct json *json, const struct profile_table *table,
                       const struct entry *entry, void (*put_amount)(struct json *, struct amount))
{
    if (!entry || !table->event.has_stacks)
        return;
    CLEANUP(tree_deinit) struct tree tree;
    AUTO_VECTOR tree_chain_list chains = {0};
    tree_init(&tree, table, entry, (struct tree_options){TREE_CALLER});
    tree_list_chains(&tree, 0, 0, &chains);
    vector_for_each (chain, &chains) {
        json_begin_object(json, NULL);
        report_json_frames(json, "frames", table, chain);
        put_amount(json, chain->amount);
        json_end_object(json);
    }
}

/* Every row has a name: without that key, its labels stand for one. */
static void put_name(struct json *json, const struct profile_table *table,
                     const struct entry *entry)
{
    if (sort_keys_have(&table->query.keys, "name"))
        return;
    AUTO_OUTPUT struct output name = OUTPUT_MEMORY;
    for (size_t key = 0; key < table->query.keys.count; key++) {
        AUTO_FREE char *text = span_label(table, entry, key);
        bool is_symbol = table->query.keys.keys[key].style == LABEL_SYMBOL;
        output_string(&name, key ? " " : "");
        output_string(&name, is_symbol ? entry->labels[key].text : text + strspn(text, " "));
    }
    json_string(json, "name", output_as_string(&name));
}

static void put_row(struct json *json, const struct span_report *report,
                    const struct span_section *section, const struct entry *entry,
                    const struct span_style *style)
{
    struct span_group group = span_section_group(section, entry);
    const struct statistics *finished =
        group.finished ? group.finished->durations : &(struct statistics){0};
    json_begin_object(json, NULL);
    put_name(json, &section->finished, entry);
    report_json_labels(json, &section->finished, entry);
    put_figures(json, finished);
    put_open_amount(json, group.open ? group.open->self : (struct amount){0});
    if (report->spans->plan.has_futexes)
        json_bool(json, "idle", section == &report->idle);
    if (report->spans->is_net)
        json_unsigned(json, "within_cost", finished->within_cost);
    if (report->stage_count)
        json_begin_array(json, "stages");
    for (size_t i = 0; i < report->stage_count; i++) {
        const struct statistics *durations = span_report_stage(report, entry, i);
        json_begin_object(json, NULL);
        json_string(json, "name", report->stages[i].event.name);
        put_figures(json, durations ? durations : &(struct statistics){0});
        json_end_object(json);
    }
    if (report->stage_count)
        json_end_array(json);
    if (style->histogram)
        put_histogram(json, finished);
    json_begin_array(json, "stacks");
    put_stacks(json, &section->finished, group.finished, put_finished_amount);
    put_stacks(json, &section->open, group.open, put_only_open);
    json_end_array(json);
    if (report->spans->plan.has_futexes) {
        json_begin_array(json, "holders");
        put_stacks(json, &section->holders, group.holders, put_blame);
        json_end_array(json);
    }
    json_end_object(json);
}

/* A group with both finished and open spans is one row. */
static void put_section(struct json *json, const struct span_report *report,
                        const struct span_section *section, const struct span_style *style)
{
    vector_for_each (entry, &section->finished.entries) {
        if (span_entry_is_shown(&section->finished, entry, style))
            put_row(json, report, section, entry, style);
    }
    vector_for_each (entry, &section->open.entries) {
        const struct entry *finished = span_section_group(section, entry).finished;
        if (span_entry_is_shown(&section->open, entry, style) &&
            !(finished && span_entry_is_shown(&section->finished, finished, style)))
            put_row(json, report, section, entry, style);
    }
}

static void put_frame(void *json, const struct named_frame *frame)
{
    json_string(json, NULL, frame->name);
}

static void put_span(struct json *json, const struct span_report *report, const struct span *span)
{
    const struct catalog *catalog = report->spans->profile->catalog;
    const struct thread *thread = catalog_thread(catalog, span->key.thread);
    json_begin_object(json, NULL);
    json_string(json, "name", catalog_name(catalog, span->key.name));
    json_unsigned(json, "start_ns", span->start);
    json_unsigned(json, "duration_ns", span->duration);
    json_string(json, "comm", catalog_name(catalog, thread->comm));
    json_signed(json, "pid", thread->pid);
    json_signed(json, "tid", thread->tid);
    json_bool(json, "failed", span->failed);
    json_begin_array(json, "frames");
    span_walk_stack(report, span, true, put_frame, json);
    json_end_array(json);
    json_end_object(json);
}

void span_report_json(struct json *json, const struct span_report *report,
                      const struct span_style *style)
{
    const struct spans *spans = report->spans;
    json_begin_array(json, "rows");
    put_section(json, report, &report->main, style);
    put_section(json, report, &report->idle, style);
    json_end_array(json);
    if (spans->slowest_wanted) {
        json_begin_array(json, "slowest");
        vector_for_each (span, &spans->slowest)
            put_span(json, report, span);
        json_end_array(json);
    }
    json_unsigned(json, "unmatched_begins", spans->unmatched_begins);
    json_unsigned(json, "unmatched_ends", spans->unmatched_ends);
    if (spans->plan.is_timed)
        json_unsigned(json, "never_returned", spans->abandoned);
    if (profile_knows_losses(spans->profile))
        json_unsigned(json, "lost", spans->profile->lost);
}
