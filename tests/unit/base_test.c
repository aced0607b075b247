#include "unit.h"

#include <stdio.h>

#include "base/cursor.h"
#include "base/digits.h"
#include "base/escape.h"
#include "base/hash.h"
#include "base/interner.h"
#include "base/parse.h"
#include "base/search.h"
#include "base/statistics.h"
#include "base/text_lines.h"

TEST(table_agrees_with_an_array)
{
    uint64_t seed = 1, model[500] = {0};
    AUTO_TABLE u64_table table = {0};
    for (int step = 0; step < 200000; step++) {
        uint64_t key = random_below(&seed, ARRAY_SIZE(model));
        const struct u64_entry *found = u64_table_find(&table, key);
        assert_int_equal(found ? found->value : 0, model[key]);
        model[key] = random_below(&seed, 3);
        if (model[key])
            u64_table_get(&table, key)->value = model[key];
        else
            table_remove(&table, &key);
    }
}

TEST(search_finds_every_border_and_stays_inside)
{
    for (size_t count = 0; count < 70; count++) {
        for (size_t border = 0; border <= count; border++) {
            size_t end = 0;
            assert_int_equal(COUNT_LEADING(i, count, (end = MAX(end, i + 1), i < border)), border);
            assert_true(end <= count);
        }
    }
}

TEST(interner_gives_dense_stable_ids)
{
    CLEANUP(interner_deinit) struct interner interner = {0};
    for (uint32_t step = 0; step < 20000; step++) {
        char text[16];
        snprintf(text, sizeof text, "n%u", step % 10000);
        assert_int_equal(interner_add_string(&interner, text), step % 10000);
        assert_string_equal(interner_string(&interner, step % 10000), text);
    }
}

TEST(digits_match_printf)
{
    uint64_t seed = 2;
    for (int step = 0; step < 50000; step++) {
        uint64_t value = random_next(&seed) >> random_below(&seed, 64);
        int width = (int)random_below(&seed, 81) - 40;
        AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
        output_unsigned(&output, value, width);
        output_signed(&output, (int64_t)(0 - value), width);
        output_hex(&output, value, width);
        output_zero_padded(&output, value, abs(width));
        AUTO_FREE char *expected =
            xasprintf("%*" PRIu64 "%*" PRId64 "%*" PRIx64 "%0*" PRIu64, width, value, width,
                      (int64_t)(0 - value), width, value, abs(width), value);
        assert_string_equal(output_as_string(&output), expected);
    }
}

TEST(unpadded_numbers_of_every_length)
{
    for (int64_t value = -1100; value <= 1100; value++) {
        uint64_t wide = hash_u64((uint64_t)value) >> (value & 63);
        char text[4 * DIGITS_ROOM];
        *put_signed(put_unsigned(put_hex(put_signed(text, value), wide), wide), (int64_t)~wide) = 0;
        AUTO_FREE char *expected = xasprintf("%" PRId64 "%" PRIx64 "%" PRIu64 "%" PRId64, value,
                                             wide, wide, (int64_t)~wide);
        assert_string_equal(text, expected);
    }
}

TEST(last_digits_match_printf)
{
    for (uint32_t group = 0; group < 10000; group++) {
        uint32_t value = group % 40 * 100000000 + (9999 - group) * 10000 + group;
        for (int count = 1; count <= 8; count++) {
            char text[DIGITS_ROOM], expected[DIGITS_ROOM];
            *put_last_digits(text, value, count) = 0;
            snprintf(expected, sizeof expected, "%010" PRIu32, value);
            assert_string_equal(text, expected + 10 - count);
        }
    }
}

TEST(sixteen_hex_digits_take_no_other_byte)
{
    uint64_t seed = 3;
    for (int byte = 1; byte < 256; byte++) {
        for (size_t place = 0; place < 16; place++) {
            char text[17];
            snprintf(text, sizeof text, "%016" PRIx64, random_next(&seed));
            text[place] = (char)byte;
            uint64_t value;
            assert_int_equal(sixteen_hex_digits((uint8_t *)text, &value), !!isxdigit(byte));
            if (isxdigit(byte))
                assert_int_equal(value, strtoull(text, NULL, 16));
        }
    }
}

TEST(names_stay_text)
{
    const char *name = "\xc3\xa9\033[2J\xff\"<\n";
    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    escape_text(&output, name);
    assert_string_equal(output_as_string(&output), "\xc3\xa9\\x1b[2J\\xff\"<\\x0a");
    assert_int_equal(escaped_width(name), 18);
    output.size = 0;
    escape_json(&output, name, strlen(name));
    assert_string_equal(output_as_string(&output),
                        "\"\xc3\xa9\\u001b[2J\\ufffd\\\"\\u003c\\u000a\"");
}

TEST(cursor_stops_at_the_end)
{
    struct cursor cursor = cursor_make("\1\2\3\4\5", 5, true);
    assert_int_equal(cursor_u32(&cursor), 0x01020304);
    assert_int_equal(cursor_u16(&cursor), 0);
    assert_true(cursor.failed);
    assert_null(cursor_take_array(&cursor, UINT64_C(1) << 61, 8));
}

TEST(quantities_parse_exactly)
{
    uint64_t value = 0;
    assert_true(parse_scaled("296.551432001", NS_PER_SECOND, &value));
    assert_int_equal(value, 296551432001);
    assert_true(parse_size("1.5K", &value));
    assert_int_equal(value, 1536);
    assert_false(parse_size("99999999999T", &value));
    assert_false(parse_unsigned("-1", &value));
    assert_false(parse_duration("5 parsecs", 1, &value));
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(percentiles_are_within_two_percent_after_a_merge)
{
    uint64_t seed = 3, values[1000];
    for (int round = 0; round < 50; round++) {
        struct statistics halves[2] = {0};
        for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
            values[i] = random_next(&seed) >> (20 + random_below(&seed, 44));
            statistics_add(&halves[i % 2], values[i], false);
            statistics_add_bucket(&halves[i % 2], histogram_bucket(values[i]), 1);
        }
        statistics_merge(&halves[0], &halves[1]);
        qsort(values, ARRAY_SIZE(values), sizeof values[0], ascending);
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t exact = values[percent * 10 - 1];
            assert_in_range(statistics_percentile(&halves[0], percent), exact - exact / 50,
                            exact + exact / 50);
        }
        statistics_deinit(&halves[0]);
        statistics_deinit(&halves[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array),
        cmocka_unit_test(search_finds_every_border_and_stays_inside),
        cmocka_unit_test(interner_gives_dense_stable_ids),
        cmocka_unit_test(digits_match_printf),
        cmocka_unit_test(unpadded_numbers_of_every_length),
        cmocka_unit_test(last_digits_match_printf),
        cmocka_unit_test(sixteen_hex_digits_take_no_other_byte),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(cursor_stops_at_the_end),
        cmocka_unit_test(quantities_parse_exactly),
        cmocka_unit_test(percentiles_are_within_two_percent_after_a_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
