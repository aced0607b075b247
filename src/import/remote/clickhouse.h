/* Our two tables in ClickHouse, and statements over its HTTP interface. Rows travel as RowBinary.
 *
 * A row of samples names its stack by a digest, so that a query reads a few narrow columns and each
 * distinct stack once. The digest covers the event and the command too, because grouping by one
 * number is three times as fast as by it and strings. A row also has an id that follows from its
 * profile's contents. Both tables replace a row by a later one with the same key, and readers ask
 * for FINAL rows, so inserting a profile again changes nothing. */
#pragma once

#include "import/remote/address.h"
#include "import/remote/http.h"

#define SAMPLES_TABLE "stint_samples"
#define STACKS_TABLE "stint_stacks"
#define UNIT_OF_TIME "nanoseconds"
#define SECONDS_PER_DAY 86400

/* The bits of a frame's flags. Stores hold these values. */
enum {
    STORED_FRAME_KERNEL = 1,
    STORED_FRAME_INLINED = 2,
};

struct clickhouse {
    const struct store_address *address; /* its path is the database */
    struct http_client *http;
    unsigned patience;
};

/* `rows` is the gzipped data of an INSERT, or empty. `answer` may be NULL. */
MUST_CHECK struct error *clickhouse_run(const struct clickhouse *server, const char *statement,
                                        struct bytes rows, struct output *answer,
                                        struct http_outcome *outcome);
bool clickhouse_lacks_table(const struct error *error);
MUST_CHECK struct error *clickhouse_create_tables(const struct clickhouse *server);

/* An SQL expression for this text, made of hexadecimal digits so that it can be nothing else. */
void clickhouse_literal(struct output *sql, const char *text);
