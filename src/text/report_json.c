#include "text/report.h"

#include <stdio.h>

void report_json_labels(struct json *json, const struct profile_table *table,
                        const struct entry *entry)
{
    const struct sort_keys *keys = &table->query.keys;
    for (size_t i = 0; i < keys->count; i++) {
        const struct sort_key *key = &keys->keys[i];
        struct label label = entry->labels[i];
        if (key->style == LABEL_THREAD || key->style == LABEL_CPU || key->style == LABEL_QUANTITY)
            json_signed(json, key->json_name, label.number);
        else if (key->style != LABEL_FIELD)
            json_string(json, key->json_name, label.text);
        if (key->style == LABEL_THREAD)
            json_string(json, strcmp(key->json_name, "tid") ? "process" : "thread", label.text);
        if (key->style == LABEL_SYMBOL &&
            frame_table_get(table->frames, (struct frame_id){(uint32_t)label.number})->inlined)
            json_bool(json, "inlined", true);
    }
    /* A field may have any name, so fields have an object of their own. */
    bool has_fields = false;
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->keys[i].style != LABEL_FIELD)
            continue;
        if (!has_fields)
            json_begin_object(json, "fields");
        has_fields = true;
        json_string(json, keys->keys[i].json_name, entry->labels[i].text);
    }
    if (has_fields)
        json_end_object(json);
}

void report_json_frames(struct json *json, const char *key, const struct profile_table *table,
                        const struct tree_chain *chain)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < chain->depth; i++)
        json_string(json, NULL, frame_table_get(table->frames, chain->frames[i])->name);
    json_end_array(json);
}

static void put_amount(struct json *json, const char *count_key, const char *weight_key,
                       struct amount amount)
{
    json_unsigned(json, count_key, amount.count);
    json_unsigned(json, weight_key, amount.weight);
}

static void put_chains(struct json *json, const struct profile_table *table,
                       const struct entry *entry, const struct graph_style *style)
{
    CLEANUP(tree_deinit) struct tree tree;
    AUTO_VECTOR tree_chain_list chains = {0};
    tree_init(&tree, table, entry, style->tree);
    struct amount rest = tree_list_chains(&tree, graph_least_weight(style, table->whole.weight),
                                          style->most_branches, &chains);
    json_begin_array(json, "chains");
    vector_for_each (chain, &chains) {
        json_begin_object(json, NULL);
        report_json_frames(json, "frames", table, chain);
        put_amount(json, "samples", "period", chain->amount);
        json_end_object(json);
    }
    json_end_array(json);
    put_amount(json, "hidden_samples", "hidden_period", rest);
}

static void put_shares(struct json *json, const struct sheet *sheet, const struct sheet_line *line,
                       enum measure measure)
{
    static const char *const names[MEASURE_COUNT] = {"percent", "latency_percent", "sys_percent",
                                                     "usr_percent"};
    size_t index = sheet_index(sheet, 0, measure);
    const struct profile_table *table = &sheet->tables[index];
    const struct sheet_cell *cell = &line->cells[index];
    json_double(json, names[measure], percent_of(cell->self.weight, table->whole.weight), 4);
    if (!table->query.children)
        return;
    if (measure == MEASURE_ALL)
        put_amount(json, "children_samples", "children_period", cell->total);
    char name[32];
    snprintf(name, sizeof name, "children_%s", names[measure]);
    json_double(json, name, percent_of(cell->total.weight, table->whole.weight), 4);
}

static void put_line(struct json *json, const struct sheet *sheet, const struct sheet_line *line)
{
    const struct sort_keys *keys = &sheet->tables->query.keys;
    struct label labels[MOST_SORT_KEYS];
    for (size_t i = 0; i < keys->count; i++)
        labels[i] = (struct label){line->labels[i].text, (int64_t)sheet_quantity(sheet, line, i)};
    report_json_labels(json, sheet->tables, &(struct entry){.labels = labels});
    put_amount(json, "samples", "period", line->cells[sheet_index(sheet, 0, MEASURE_ALL)].self);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (sheet_plan_measures(&sheet->plan, measure))
            put_shares(json, sheet, line, measure);
    }
}

void report_json_sheet(struct json *json, const struct sheet *sheet,
                       const struct report_style *style)
{
    const struct profile_table *table = &sheet->tables[sheet_index(sheet, 0, MEASURE_ALL)];
    bool with_chains = table->event.has_stacks && style->graph.layout != LAYOUT_NONE;
    json_begin_object(json, NULL);
    json_string(json, "name", table->event.name);
    put_amount(json, "samples", "period", table->whole);
    if (table->event.weighs_time)
        json_unsigned(json, "total_ns", table->whole.weight);
    if (table->event.weight)
        json_string(json, "weight", table->event.weight);
    if (with_chains)
        json_string(json, "chain_order",
                    style->graph.tree.order == TREE_CALLER ? "caller" : "callee");
    json_begin_array(json, "rows");
    vector_for_each (line, &sheet->lines) {
        json_begin_object(json, NULL);
        put_line(json, sheet, line);
        if (with_chains && line->entry)
            put_chains(json, sheet_lead_table(sheet), line->entry, &style->graph);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void report_json_table(struct json *json, const struct profile_table *table,
                       const struct report_style *style)
{
    CLEANUP(sheet_deinit) struct sheet sheet;
    report_sheet_init(&sheet, table, style);
    report_json_sheet(json, &sheet, style);
}
