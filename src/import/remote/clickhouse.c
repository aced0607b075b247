#include "import/remote/clickhouse.h"

static const char *const table_definitions[] = {
    "CREATE TABLE IF NOT EXISTS " STACKS_TABLE " (day Date, service String, id UInt64, "
    "event String, unit String, comm String, functions Array(String), objects Array(String), flags "
    "Array(UInt8)) "
    "ENGINE = ReplacingMergeTree() PARTITION BY day ORDER BY (service, id)",
    "CREATE TABLE IF NOT EXISTS " SAMPLES_TABLE " (day Date, service String, time DateTime, "
    "id UInt64, milliseconds UInt32, host String, comm String, cgroup String, container String, "
    "labels Array(String), event String, unit String, stack UInt64, samples UInt64, weight UInt64) "
    "ENGINE = ReplacingMergeTree() PARTITION BY day ORDER BY (service, time, id)",
};

void clickhouse_literal(struct output *sql, const char *text)
{
    output_string(sql, "unhex('");
    for (; *text; text++)
        output_printf(sql, "%02X", (unsigned char)*text);
    output_string(sql, "')");
}

static bool has_code(const struct error *error, int code)
{
    const char *quoted = error ? strstr(error->message, "Code: ") : NULL;
    return quoted && strtol(quoted + strlen("Code: "), NULL, 10) == code;
}

bool clickhouse_lacks_table(const struct error *error)
{
    return has_code(error, 60);
}

struct error *clickhouse_run(const struct clickhouse *server, const char *statement,
                             struct bytes rows, struct output *answer, struct http_outcome *outcome)
{
    /* Without the wait, a query that fails half way has the status of a success. */
    AUTO_OUTPUT struct output url = OUTPUT_MEMORY;
    output_printf(&url, "%s/?wait_end_of_query=1", server->address->origin);
    if (*server->address->path)
        output_printf(&url, "&database=%s", server->address->path);
    struct http_request request = {.body = {(const uint8_t *)statement, strlen(statement)},
                                   .patience = server->patience,
                                   .answer = answer};
    if (rows.size) {
        output_string(&url, "&query=");
        url_encode(&url, statement);
        request.body = rows;
        request.headers[0] = "Content-Encoding: gzip";
    }
    request.url = output_as_string(&url);
    struct error *error = http_perform(server->http, &request, outcome);
    if (has_code(error, 81))
        return error_advise(error, "create the database, or leave it out of the address");
    return error;
}

struct error *clickhouse_create_tables(const struct clickhouse *server)
{
    struct http_outcome outcome;
    for (size_t i = 0; i < ARRAY_SIZE(table_definitions); i++)
        TRY(clickhouse_run(server, table_definitions[i], (struct bytes){0}, NULL, &outcome));
    return NULL;
}
