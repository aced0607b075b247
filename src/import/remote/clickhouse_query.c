#include "import/remote/clickhouse_query.h"

/* As container tools shorten an id. */
#define SHORT_CONTAINER_ID 12

/* The conditions that both tables can take, and those of the samples. */
struct conditions {
    struct output common, samples;
};

static void conditions_deinit(struct conditions *conditions)
{
    output_deinit(&conditions->common);
    output_deinit(&conditions->samples);
}

static void match_label(struct output *sql, const char *label)
{
    enum own_label own = own_label_of(label);
    const char *value = label_value(label);
    if (own == OWN_LABEL_COUNT)
        output_string(sql, "has(labels, ");
    else if (own == OWN_CONTAINER && strlen(value) >= SHORT_CONTAINER_ID &&
             !value[strspn(value, "0123456789abcdef")])
        output_printf(sql, "equals(substring(container, 1, %zu), ", strlen(value));
    else
        output_printf(sql, "equals(%s, ", own_label_keys[own]);
    clickhouse_literal(sql, own == OWN_LABEL_COUNT ? label : value);
    output_char(sql, ')');
}

/* They are sorted, so those of one key lie together. */
static void match_labels(struct output *sql, const string_list *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        bool is_another_value = i && labels_share_key(labels->items[i], labels->items[i - 1]);
        output_string(sql, is_another_value ? " OR " : i ? ") AND (" : " AND (");
        match_label(sql, labels->items[i]);
    }
    output_string(sql, labels->count ? ")" : "");
}

static void match_time(struct conditions *conditions, const char *relation, uint64_t second)
{
    output_printf(&conditions->common, " AND day %s toDate(%" PRIu64 ")", relation,
                  second / SECONDS_PER_DAY);
    output_printf(&conditions->samples, " AND time %s toDateTime(%" PRIu64 ")", relation, second);
}

static struct error *write_conditions(const struct store_selection *selection,
                                      struct conditions *conditions)
{
    output_string(&conditions->common, "1");
    if (selection->service) {
        output_string(&conditions->common, " AND service = ");
        clickhouse_literal(&conditions->common, selection->service);
    }
    uint64_t since = 0, until = UINT64_MAX;
    if (selection->since)
        TRY(parse_wall_time(selection->since, &since));
    if (selection->until)
        TRY(parse_wall_time(selection->until, &until));
    if (selection->since)
        match_time(conditions, ">=", since);
    if (since >= until)
        return error_usage("the period ends before it begins; write it as --since 2h --until 1h");
    if (selection->until)
        match_time(conditions, "<=", until - 1);
    match_labels(&conditions->samples, &selection->labels);
    return NULL;
}

static struct error *write_name(struct output *sql, const char *key)
{
    AUTO_FREE char *prefix = xasprintf("%s=", key);
    if (strchr(key, '=') || (strcmp(key, "service") != 0 && error_discard(label_check(prefix))))
        return error_usage("'%s' is not the key of a label; group by host, cgroup, container, "
                           "service or a key that push was given",
                           key);
    enum own_label own = own_label_of(key);
    if (own < OWN_LABEL_COUNT || !strcmp(key, "service")) {
        output_string(sql, own < OWN_LABEL_COUNT ? own_label_keys[own] : "service");
        return NULL;
    }
    output_printf(sql, "substring(arrayFirst(label -> substring(label, 1, %zu) = ", strlen(prefix));
    clickhouse_literal(sql, prefix);
    output_printf(sql, ", labels), %zu, %d)", strlen(prefix) + 1, LONGEST_LABEL_VALUE);
    return NULL;
}

static struct error *ask(const struct clickhouse *server, const char *sql, struct output *answer)
{
    struct http_outcome outcome;
    struct error *error = clickhouse_run(server, sql, (struct bytes){0}, answer, &outcome);
    if (!clickhouse_lacks_table(error))
        return error;
    error_destroy(error);
    return error_create("it has no profiles; send some with 'stint push', or name the database "
                        "that has them after the port");
}

static struct error *explain_emptiness(const struct clickhouse *server)
{
    AUTO_OUTPUT struct output services = OUTPUT_MEMORY;
    TRY(ask(server,
            "SELECT concat('  ', service, ', from ', toString(min(time), 'UTC'), 'Z to ', "
            "toString(max(time), 'UTC'), 'Z') FROM " SAMPLES_TABLE
            " GROUP BY service ORDER BY max(time) DESC, service LIMIT 20 FORMAT TabSeparated",
            &services));
    if (!services.size)
        return error_create("it has no profiles; send some with 'stint push'");
    services.size--;
    return error_create("no profile matches; check --service, --since, --until and --label. The "
                        "latest services are:\n%.8000s",
                        output_as_string(&services));
}

/* A stack's id settles the event and the command, so those are looked up after the adding. */
static struct error *write_sums_query(struct output *sql, const struct store_selection *selection,
                                      struct conditions *conditions)
{
    bool has_stacks = !selection->without_stacks, name_is_key = selection->group_by || !has_stacks;
    AUTO_OUTPUT struct output name = OUTPUT_MEMORY;
    if (name_is_key) {
        output_string(&name, ", ");
        TRY(write_name(&name, selection->group_by ?: "comm"));
        output_string(&name, " AS name");
    }
    const char *common = output_as_string(&conditions->common);
    const char *first = has_stacks ? "stack" : "event, unit",
               *host = selection->by_host ? ", host" : "";
    AUTO_FREE char *keys = xasprintf("%s%s%s", first, name_is_key ? ", name" : "", host);
    output_printf(sql,
                  "SELECT %s, event, unit, %s, %s, all_samples, all_weight, rough_weight FROM ",
                  has_stacks ? "stack" : "toUInt64(0)", name_is_key ? "name" : "comm",
                  selection->by_host ? "if(empty(host), '[unknown]', host)" : "''");
    output_printf(sql,
                  "(SELECT %s%s%s, sum(samples) AS all_samples, sum(weight) AS all_weight, "
                  "sum(toFloat64(weight)) AS rough_weight FROM " SAMPLES_TABLE
                  " FINAL WHERE %s%s GROUP BY %s) AS sums",
                  first, output_as_string(&name), host, common,
                  output_as_string(&conditions->samples), keys);
    if (has_stacks)
        output_printf(sql,
                      " ANY LEFT JOIN (SELECT id AS stack, event, unit, comm FROM " STACKS_TABLE
                      " WHERE %s) AS stacks USING stack",
                      common);
    output_printf(sql, " ORDER BY %s FORMAT RowBinary", keys);
    return NULL;
}

static char *stacks_query(const struct store_selection *selection, struct conditions *conditions)
{
    if (selection->without_stacks)
        return xstrdup("SELECT toUInt64(0), ['[all]'], ['[all]'], [0] FORMAT RowBinary");
    const char *common = output_as_string(&conditions->common);
    return xasprintf("SELECT id, functions, objects, flags FROM " STACKS_TABLE
                     " WHERE %s AND id IN (SELECT DISTINCT stack FROM " SAMPLES_TABLE
                     " WHERE %s%s) LIMIT 1 BY id FORMAT RowBinary",
                     common, common, output_as_string(&conditions->samples));
}

struct error *clickhouse_query(const struct clickhouse *server,
                               const struct store_selection *selection, struct output *sums,
                               struct output *stacks)
{
    CLEANUP(conditions_deinit) struct conditions conditions = {OUTPUT_MEMORY, OUTPUT_MEMORY};
    AUTO_OUTPUT struct output for_sums = OUTPUT_MEMORY;
    TRY(write_conditions(selection, &conditions));
    TRY(write_sums_query(&for_sums, selection, &conditions));
    TRY(ask(server, output_as_string(&for_sums), sums));
    if (!sums->size && !sums->flushed)
        return explain_emptiness(server);
    /* Stacks are inserted before their samples, so asking second gets all that the sums need. */
    AUTO_FREE char *for_stacks = stacks_query(selection, &conditions);
    return ask(server, for_stacks, stacks);
}
