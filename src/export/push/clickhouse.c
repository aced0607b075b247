/* A parcel is two inserts. The stacks go first, so that no sample is ever without its stack. */
#include "import/remote/clickhouse.h"

#include "event/lacks.h"
#include "export/gzip.h"
#include "export/push/store.h"

#define PARCEL_SIZE ((size_t)8 << 20)

static const char *const inserts[PARCEL_PIECES] = {
    "INSERT INTO " STACKS_TABLE
    " (day, service, id, event, unit, comm, functions, objects, flags) FORMAT RowBinary",
    "INSERT INTO " SAMPLES_TABLE " (id, day, service, time, milliseconds, host, comm, cgroup, "
    "container, labels, event, unit, stack, samples, weight) FORMAT RowBinary",
};

static struct error *check(const struct store_address *address, UNUSED const char *service)
{
    if (address->parameters.count)
        return error_usage("push takes no parameters in a ClickHouse address; use --service and "
                           "--label, and name a database as in %s+%s/profiles",
                           address->kind, address->origin);
    return NULL;
}

static void put_text(struct output *output, const char *text)
{
    output_varint(output, strlen(text));
    output_string(output, text);
}

static void put_day_and_service(struct output *output, const struct pushed_profile *profile)
{
    output_u16(output, (uint16_t)(profile->time.from / NS_PER_SECOND / SECONDS_PER_DAY));
    put_text(output, profile->service);
}

static uint64_t stack_id_of(const struct pushed_row *row)
{
    const char *comm = row->own[OWN_COMM];
    const uint64_t parts[] = {row->stack_digest, hash_bytes(comm, strlen(comm)),
                              hash_bytes(row->event, strlen(row->event)),
                              row->weighs_time + 2u * row->lacks_periods};
    return hash_bytes(parts, sizeof parts);
}

static void put_event(struct output *output, const struct pushed_row *row)
{
    put_text(output, row->event);
    put_text(output, row->weighs_time     ? UNIT_OF_TIME
                     : row->lacks_periods ? UNIT_OF_SAMPLES
                                          : "count");
}

static void put_stack(struct output *output, const struct pushed_profile *profile,
                      const struct pushed_row *row)
{
    put_day_and_service(output, profile);
    output_u64(output, stack_id_of(row));
    put_event(output, row);
    put_text(output, row->own[OWN_COMM]);
    output_varint(output, row->depth);
    for (size_t i = 0; i < row->depth; i++)
        put_text(output, row->frames[i]->function);
    output_varint(output, row->depth);
    for (size_t i = 0; i < row->depth; i++)
        put_text(output, row->frames[i]->object);
    output_varint(output, row->depth);
    for (size_t i = 0; i < row->depth; i++)
        output_char(output, (char)row->frames[i]->flags);
}

static void put_sample(struct output *output, const struct pushed_profile *profile,
                       const struct pushed_row *row, uint64_t id)
{
    uint64_t milliseconds = (profile->time.until - profile->time.from) / NS_PER_MS;
    output_u64(output, id);
    put_day_and_service(output, profile);
    output_u32(output, (uint32_t)(profile->time.from / NS_PER_SECOND));
    output_u32(output, (uint32_t)MIN(milliseconds, UINT32_MAX));
    for (size_t i = 0; i < OWN_LABEL_COUNT; i++)
        put_text(output, row->own[i]);
    output_varint(output, profile->labels->count);
    vector_for_each (label, profile->labels)
        put_text(output, *label);
    put_event(output, row);
    output_u64(output, stack_id_of(row));
    output_u64(output, row->count);
    output_u64(output, row->weight);
}

static size_t pack(const struct pushed_profile *profile, UNUSED size_t part, struct parcel *parcel)
{
    AUTO_OUTPUT struct output stacks = OUTPUT_MEMORY, samples = OUTPUT_MEMORY;
    const struct pushed_row *rows = profile->rows;
    size_t count = 0;
    for (; count < profile->row_count && stacks.size + samples.size < PARCEL_SIZE; count++) {
        if (!count || stack_id_of(&rows[count]) != stack_id_of(&rows[count - 1]))
            put_stack(&stacks, profile, &rows[count]);
        put_sample(&samples, profile, &rows[count], 0);
    }
    /* The ids count up from a digest of all the rest. */
    output_u64(&samples, profile->time.from);
    uint64_t first_id = hash_bytes(samples.data, samples.size);
    samples.size = 0;
    for (size_t i = 0; i < count; i++)
        put_sample(&samples, profile, &rows[i], first_id + i);
    output_gzip(&parcel->pieces[0], output_contents(&stacks));
    output_gzip(&parcel->pieces[1], output_contents(&samples));
    return count;
}

/* ClickHouse answers an insert with an empty body. A 200 with a body is from another server. */
static struct error *run_insert(const struct clickhouse *server, size_t table, struct bytes rows,
                                struct http_outcome *outcome)
{
    AUTO_OUTPUT struct output answer = OUTPUT_MEMORY;
    TRY(clickhouse_run(server, inserts[table], rows, &answer, outcome));
    return answer.size ? error_create("what answers there is not ClickHouse; check the address")
                       : NULL;
}

/* The tables are created only once they are missed, so the right to insert is enough. */
static struct error *insert(const struct profile_store *store, size_t table, struct bytes rows,
                            struct http_outcome *outcome)
{
    const struct clickhouse server = {
        .address = &store->address, .http = store->http, .patience = STORE_PATIENCE};
    struct error *error = run_insert(&server, table, rows, outcome);
    if (!clickhouse_lacks_table(error))
        return error;
    error_destroy(error);
    TRY(clickhouse_create_tables(&server));
    return run_insert(&server, table, rows, outcome);
}

/* Inserting nothing checks the credentials, the rights and the columns. */
static struct error *greet(const struct profile_store *store)
{
    struct http_outcome outcome;
    for (size_t table = 0; table < PARCEL_PIECES; table++)
        TRY(insert(store, table, (struct bytes){0}, &outcome));
    return NULL;
}

static struct error *send_parcel(const struct profile_store *store, const struct parcel *parcel,
                                 enum delivery_verdict *verdict)
{
    struct http_outcome outcome;
    struct error *error = NULL;
    for (size_t table = 0; !error && table < PARCEL_PIECES; table++)
        error = insert(store, table, output_contents(&parcel->pieces[table]), &outcome);
    *verdict = !error                                           ? DELIVERY_STORED
               : outcome.status == 400 || outcome.status == 413 ? DELIVERY_REFUSED
                                                                : DELIVERY_DEFERRED;
    return error;
}

const struct store_kind clickhouse_store = {.name = "clickhouse",
                                            .ignores_repeats = true,
                                            .check = check,
                                            .pack = pack,
                                            .greet = greet,
                                            .send = send_parcel};
