#include "text/report.h"

void report_json_labels(struct json *json, const struct profile_table *table,
                        const struct entry *entry)
{
    const struct sort_keys *keys = &table->query.keys;
    for (size_t i = 0; i < keys->count; i++) {
        const struct sort_key *key = &keys->keys[i];
        struct label label = entry->labels[i];
        if (key->style == LABEL_THREAD || key->style == LABEL_CPU)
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

void report_json_table(struct json *json, const struct profile_table *table,
                       const struct report_style *style)
{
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
    for (size_t i = 0, shown = report_entries_shown(table, style); i < shown; i++) {
        const struct entry *entry = &table->entries.items[i];
        json_begin_object(json, NULL);
        report_json_labels(json, table, entry);
        put_amount(json, "samples", "period", entry->self);
        json_double(json, "percent", percent_of(entry->self.weight, table->whole.weight), 4);
        if (table->query.children) {
            put_amount(json, "children_samples", "children_period", entry->total);
            json_double(json, "children_percent",
                        percent_of(entry->total.weight, table->whole.weight), 4);
        }
        if (with_chains)
            put_chains(json, table, entry, &style->graph);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
