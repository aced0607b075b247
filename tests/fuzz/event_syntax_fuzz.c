#include "fuzz.h"
#include "spec/event_spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Reading every tracepoint for each mistake would take all the time. */
    setenv("TRACEFS_PATH", "/nonexistent", 0);
    AUTO_FREE char *text = fuzz_string(data, size);
    struct call_graph_spec call_graph = {0};
    error_discard(call_graph_parse(text, &call_graph));

    CLEANUP(event_specs_deinit) event_spec_list specs = {0};
    bool failed = error_discard(event_specs_parse(text, &specs));
    FUZZ_REQUIRE(failed == !specs.count);
    for (size_t i = 0; i < specs.count; i++) {
        size_t leader = specs.items[i].leader;
        FUZZ_REQUIRE(specs.items[i].name && leader <= i && specs.items[leader].leader == leader);
    }
    return 0;
}
