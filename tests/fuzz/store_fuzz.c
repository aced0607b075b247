/* The input is a store's address. It is also ClickHouse's two answers, after two bytes that give
 * the size of the first. */
#include "base/cursor.h"
#include "fuzz.h"
#include "import/clickhouse.h"
#include "import/remote/address.h"
#include "import/remote/selection.h"

static void parse_address(const char *text)
{
    CLEANUP(store_address_deinit) struct store_address address;
    if (error_discard(store_address_parse(&address, text)))
        return;
    FUZZ_REQUIRE(!strpbrk(address.name, "@?#& \r\n"));
    CLEANUP(store_selection_deinit) struct store_selection selection;
    error_discard(
        store_selection_merge(&selection, &(struct store_selection){0}, &address.parameters));
    uint64_t seconds;
    if (selection.since && !error_discard(parse_wall_time(selection.since, &seconds)))
        FUZZ_REQUIRE(seconds <= UINT32_MAX);
}

static void read_answers(struct cursor input)
{
    size_t first = cursor_u16(&input);
    first = MIN(first, cursor_left(&input));
    const struct mapped_file sums = {.bytes = {cursor_take(&input, first), first}};
    const struct mapped_file stacks = {.bytes = {input.at, cursor_left(&input)}};
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(perf_file_deinit) struct perf_file file = {.name = xstrdup("store")};
    vector_push(&file.streams, (struct stream){.fd = -1});
    if (error_discard(clickhouse_import(&file, sums, stacks, &warnings)))
        return;
    const struct record_source *source = &file.streams.items[0].source;
    static uint8_t records[65536];
    while (source->read(source->context, records, sizeof records))
        continue;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_string(data, size);
    parse_address(text);
    read_answers(cursor_make(data, size, false));
    return 0;
}
