/* The input is folded stacks, after a first line that has it recognised as such. */
#include "imported.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_imported("main;first 1\n", data, size);
}
