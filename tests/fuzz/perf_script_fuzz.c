/* The input is the text of perf script. */
#include "imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_imported("", data, size);
}
