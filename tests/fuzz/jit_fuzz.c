/* The input is both a perf map and a jitdump. Where its pieces end must make no difference. */
#include "fuzz.h"
#include "image/jit/jit_code.h"

#define MOST_PROBES 64

static void require_same(struct jit_code *whole, struct jit_code *pieces, uint64_t address)
{
    struct interval valid = INTERVAL_ALWAYS;
    uint64_t offset = jit_code_offset(whole, address, address, &valid);
    FUZZ_REQUIRE(offset == jit_code_offset(pieces, address, address, &valid));
    struct symbol a, b;
    bool found = jit_code_find(whole, offset, &a);
    FUZZ_REQUIRE(found == jit_code_find(pieces, offset, &b));
    FUZZ_REQUIRE(!found || (a.start <= offset && offset < a.end && !strcmp(a.name, b.name)));
    struct source_frame first, second;
    found = jit_code_find_line(whole, offset, &first);
    FUZZ_REQUIRE(found == jit_code_find_line(pieces, offset, &second));
    FUZZ_REQUIRE(!found || (first.line == second.line && !strcmp(first.file, second.file)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(jit_code_deinit) struct jit_code whole = {0};
    CLEANUP(jit_code_deinit) struct jit_code pieces = {0};
    for (enum jit_format format = JIT_PERF_MAP; format <= JIT_DUMP; format++) {
        jit_code_append(&whole, format, (struct bytes){data, size});
        for (size_t at = 0; at < size; at += 7)
            jit_code_append(&pieces, format, (struct bytes){data + at, MIN(7, size - at)});
    }
    for (size_t i = 0; i < MIN(whole.map_ranges.ranges.count, MOST_PROBES); i++)
        require_same(&whole, &pieces, whole.map_ranges.ranges.items[i].from);
    for (size_t i = 0; i < MIN(whole.dump_ranges.ranges.count, MOST_PROBES); i++)
        require_same(&whole, &pieces, whole.dump_ranges.ranges.items[i].until - 1);
    return 0;
}
