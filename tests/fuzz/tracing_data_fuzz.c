#include "fuzz.h"
#include "tracepoint/format.h"

/* The end of the input is the raw data of each format's event. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(trace_formats_destroyp) struct trace_formats *formats = trace_formats_create();
    error_discard(trace_formats_add_tracing_data(formats, (struct bytes){data, size}));
    for (uint64_t id = 0; id < 10; id++) {
        const struct trace_format *format = trace_formats_find(formats, id);
        AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
        size_t tail = MIN(size, 64);
        if (format)
            trace_format_print(format, (struct bytes){data + size - tail, tail}, NULL, &text);
        FUZZ_REQUIRE(!strpbrk(output_as_string(&text), "\n\033"));
    }
    return 0;
}
