#include <pthread.h>

#include "base/parse.h"
#include "tracepoint/format.h"
#include "tracepoint/tracefs.h"
#include "unit.h"

#define ID 7

static const char fields[] = "\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n\n"
                             "\tfield:int number;\toffset:4;\tsize:4;\tsigned:1;\n"
                             "\tfield:const char * where;\toffset:8;\tsize:8;\tsigned:0;\n"
                             "\tfield:char comm[8];\toffset:16;\tsize:8;\tsigned:0;\n"
                             "\tfield:u16 pair[2];\toffset:24;\tsize:4;\tsigned:0;\n"
                             "\tfield:__data_loc char[] path;\toffset:28;\tsize:4;\tsigned:0;\n"
                             "\tfield:__rel_loc char[] near;\toffset:32;\tsize:4;\tsigned:0;\n"
                             "\tfield:__u8 address[16];\toffset:36;\tsize:16;\tsigned:0;\n";

struct machine {
    bool big_endian;
    uint8_t long_size;
};

static const struct machine usual = {false, 8};

static void put(struct output *output, struct machine machine, uint64_t value, int size)
{
    for (int i = 0; i < size; i++)
        output_char(output, (char)(value >> 8 * (machine.big_endian ? size - 1 - i : i)));
}

static void put_text(struct output *output, struct machine machine, const char *text, int size)
{
    put(output, machine, strlen(text), size);
    output_string(output, text);
}

static struct bytes bytes_of(const struct output *output)
{
    return (struct bytes){(const uint8_t *)output->data, output->size};
}

static void make_tracing_data(struct output *data, struct machine machine, const char *print_format)
{
    output_bytes(data, "\x17\x08\x44tracing0.5", 14);
    output_char(data, machine.big_endian);
    output_char(data, (char)machine.long_size);
    put(data, machine, 4096, 4);
    output_bytes(data, "header_page", 12);
    put_text(data, machine, "", 8);
    output_bytes(data, "header_event", 13);
    put_text(data, machine, "", 8);
    put(data, machine, 0, 4);
    put(data, machine, 1, 4);
    output_bytes(data, "test", 5);
    put(data, machine, 1, 4);
    AUTO_FREE char *text =
        xasprintf("name: event\nID: %d\nformat:\n%s\nprint fmt: %s\n", ID, fields, print_format);
    put_text(data, machine, text, 8);
    put_text(data, machine, "", 4);
    put_text(data, machine, "0x1234 : \"constant\"\n", 4);
}

static void make_event(struct output *raw, struct machine machine)
{
    put(raw, machine, 99, 4);
    put(raw, machine, (uint64_t)-5, 4);
    put(raw, machine, 0x1234, 8);
    output_bytes(raw, "a\033b\0junk", 8);
    put(raw, machine, 1, 2);
    put(raw, machine, 0x10b, 2);
    put(raw, machine, 5 << 16 | 52, 4);
    put(raw, machine, 4 << 16 | 17, 4);
    output_bytes(raw, "\x0a\x00\x00\x01\0\0\0\0\0\0\0\0\0\0\0\x02/tmp", 21);
}

static const char *find_symbol(UNUSED void *context, uint64_t address, uint64_t *offset)
{
    *offset = address - 0x1200;
    return address >= 0x1200 ? "function" : NULL;
}

static void check(struct machine machine, const char *print_format, const char *expected)
{
    AUTO_OUTPUT struct output data = OUTPUT_MEMORY, raw = OUTPUT_MEMORY, text = OUTPUT_MEMORY;
    make_tracing_data(&data, machine, print_format);
    make_event(&raw, machine);
    CLEANUP(trace_formats_destroyp) struct trace_formats *formats = trace_formats_create();
    assert_ok(trace_formats_add_tracing_data(formats, bytes_of(&data)));
    const struct trace_format *format = trace_formats_find(formats, ID);
    trace_format_print(format, bytes_of(&raw), &(struct trace_symbolizer){find_symbol}, &text);
    assert_string_equal(output_as_string(&text), expected);
    for (size_t size = 0; size < raw.size; size++) {
        AUTO_FREE uint8_t *part = xmemdup(raw.data, size);
        trace_format_print(format, (struct bytes){part, size}, NULL, &text);
    }
}

#define BY_FIELDS                                                                                  \
    "number=-5 where=0x1234 comm=a\\x1bb pair=[1,267] path=/tmp near=tmp "                         \
    "address=[10,0,0,1,0,0,0,0,0,0,0,0,0,0,0,2]"

static const char *const cases[][2] = {
    {"\"%d %u %x %hhu %lld\", REC->number, REC->number, REC->number, REC->number, (REC)->number",
     "-5 4294967291 fffffffb 251 -5"},
    {"\"%s|%-6s|%.2s|%*s|%s\", REC->comm, __get_str(path), __get_str(path), 5, "
     "__get_rel_str(near), REC->where",
     "a\\x1bb|/tmp  |/t|  tmp|constant"},
    {"\"100%% \" \"%c\\n\", REC->number < 0 ? 'y' : 'n'", "100% y"},
    {"\"%d %d %d %d\", 1 + 2 * 3 << 1, REC->number / 2, (u8)REC->number >> 4, REC->number / 0",
     "14 -2 15 0"},
    {"\"%d %d %d\", REC->number < 1U, !REC->number || ~REC->number == 4, REC->ent.pid", "0 1 99"},
    {"\"%u %u %zu\", REC->pair[1], REC->pair[REC->pair[0]], sizeof(u16)", "267 267 2"},
    {"\"%s\", __print_flags(REC->pair[1], \"|\", {1, \"A\"}, {UNRESOLVED, \"X\"}, {(1 << 1), "
     "\"B\"})",
     "A|B|0x108"},
    {"\"%s %s\", __print_symbolic(REC->number, {-5, \"EIO\"}, {0, ((void *)0)}), "
     "__print_symbolic(REC->pair[0], { })",
     "EIO 0x1"},
    {"\"%s;%s;%s\", __print_hex(REC->address, 2), __print_hex_str(__get_dynamic_array(path), "
     "__get_dynamic_array_len(path)), __print_array(REC->pair, 9, 2)",
     "0a 00;2f746d7000;1 267"},
    {"\"%p %p %ps %pS %ps\", REC->where, (void *)0, REC->where, (void *)REC->where, REC->pair[0]",
     "0x1234 (nil) function function+0x34 0x1"},
    {"\"%pI4 %pI6c %pM %pU\", REC->address, REC->address, REC->address, REC->address",
     "10.0.0.1 a00:1::2 0a:00:00:01:00:00 0a000001-0000-0000-0000-000000000002"},
    {"\"%s %s\", __get_cpumask(where), __get_bitmask(where)", "2,4-5,9,12 00000000,00001234"},
    {"\"page=%p %d\", ((struct page *)vmemmap_base) + REC->number, REC->number", "page=? -5"},
    {"\"%u\", jiffies_to_msecs(REC->number)", BY_FIELDS},
    {"\"%s\", ({ char *text = \")\"; text; })", BY_FIELDS},
    {"\"%d %d\", REC->number", BY_FIELDS},
    {"\"%d\", REC->number ?: 1", "-5"},
    {"\"%d\", (((((REC->number ?: 1) ?: 1) ?: 1) ?: 1) ?: 1)", BY_FIELDS},
    {"\"%n\", REC->number", BY_FIELDS},
    {"\"%d\", (REC->number", BY_FIELDS},
};

TEST(formats_print_alike_in_both_byte_orders)
{
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        check(usual, cases[i][0], cases[i][1]);
        check((struct machine){true, 8}, cases[i][0], cases[i][1]);
    }
}

TEST(a_long_has_the_size_of_the_recording_machine)
{
    check(usual, "\"%lx\", REC->number", "fffffffffffffffb");
    check((struct machine){false, 4}, "\"%lx\", REC->number", "fffffffb");
}

TEST(numbers_print_as_printf_does)
{
    static const char *const flags[] = {"", "-", "0", "#", "+", " ", "#0", "-0"};
    static const char *const sizes[] = {"", "1", "9", ".4", "12.6"};
    uint64_t seed = 1;
    for (int i = 0; i < 500; i++) {
        int value = (int)random_next(&seed) >> random_below(&seed, 31);
        AUTO_FREE char *conversion = xasprintf(
            "%%%s%s%c", flags[random_below(&seed, ARRAY_SIZE(flags))],
            sizes[random_below(&seed, ARRAY_SIZE(sizes))], "duxX"[random_below(&seed, 4)]);
        AUTO_FREE char *print_format = xasprintf("\"%s\", %d", conversion, value);
        AUTO_FREE char *expected = xasprintf(conversion, value);
        check(usual, print_format, expected);
    }
}

TEST(deep_expressions_fall_back_to_fields)
{
    static const char *const pieces[] = {"(", "-", "REC->number + ", "REC->number ? 1 : ", "(int)"};
    for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
        AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
        output_string(&text, "\"%d\", ");
        for (int count = 0; count < 10000; count++)
            output_string(&text, pieces[i]);
        output_string(&text, "1");
        check(usual, output_as_string(&text), BY_FIELDS);
    }
}

TEST(cut_data_fails_and_padding_does_not)
{
    AUTO_OUTPUT struct output data = OUTPUT_MEMORY;
    make_tracing_data(&data, usual, "\"\"");
    size_t whole = data.size;
    output_repeat(&data, 0, 7);
    for (size_t size = 0; size <= data.size; size++) {
        CLEANUP(trace_formats_destroyp) struct trace_formats *formats = trace_formats_create();
        struct bytes part = {bytes_of(&data).data, size};
        assert_int_equal(error_discard(trace_formats_add_tracing_data(formats, part)),
                         size < whole);
        if (size >= whole - 8)
            assert_non_null(trace_formats_find(formats, ID));
    }
}

static void *count_printable(void *formats)
{
    static const uint8_t raw[256];
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    uintptr_t count = 0;
    for (uint64_t id = 0; id <= UINT16_MAX; id++) {
        const struct trace_format *format = trace_formats_find(formats, id);
        if (format)
            trace_format_print(format, (struct bytes){raw, sizeof raw}, NULL, &text);
        count += format && trace_format_is_printable(format);
    }
    return (void *)count;
}

TEST(every_format_of_this_kernel_parses)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    if (error_discard(tracefs_match("*", "*", &names)))
        skip();
    CLEANUP(string_list_deinit) string_list lasting = {0};
    vector_for_each (name, &names) {
        /* Other tests' probes come and go. */
        if (!after_prefix(*name, "probe") && !after_prefix(*name, "stint") &&
            !after_prefix(*name, "sdt_"))
            string_list_add(&lasting, *name);
    }
    AUTO_OUTPUT struct output data = OUTPUT_MEMORY;
    assert_ok(tracing_data_build(&lasting, &data));
    CLEANUP(trace_formats_destroyp) struct trace_formats *formats = trace_formats_create();
    assert_ok(trace_formats_add_tracing_data(formats, bytes_of(&data)));

    pthread_t thread;
    void *theirs;
    assert_int_equal(pthread_create(&thread, NULL, count_printable, formats), 0);
    void *ours = count_printable(formats);
    pthread_join(thread, &theirs);
    assert_ptr_equal(ours, theirs);
    print_message("%zu of %zu print by their format\n", (size_t)ours, lasting.count);
    assert_true((size_t)ours > lasting.count * 9 / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_print_alike_in_both_byte_orders),
        cmocka_unit_test(a_long_has_the_size_of_the_recording_machine),
        cmocka_unit_test(numbers_print_as_printf_does),
        cmocka_unit_test(deep_expressions_fall_back_to_fields),
        cmocka_unit_test(cut_data_fails_and_padding_does_not),
        cmocka_unit_test(every_format_of_this_kernel_parses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
