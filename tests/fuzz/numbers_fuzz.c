#include "base/parse.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_string(data, size);
    uint64_t whole;
    int64_t signed_whole;
    double decimal;
    parse_unsigned(text, &whole);
    parse_signed(text, &signed_whole);
    parse_size(text, &whole);
    parse_duration(text, NS_PER_MS, &whole);
    FUZZ_REQUIRE(!parse_decimal(text, &decimal) || decimal >= 0);

    AUTO_VECTOR int_list list = {0};
    if (parse_int_ranges(text, &list)) {
        for (size_t i = 1; i < list.count; i++)
            FUZZ_REQUIRE(list.items[i - 1] < list.items[i]);
    }
    return 0;
}
