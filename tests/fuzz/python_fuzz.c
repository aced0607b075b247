#include "runtime_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return read_image(&python_runtime, data, size);
}
