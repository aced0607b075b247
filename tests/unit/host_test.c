#include "base/file.h"
#include "host/kallsyms_lines.h"
#include "host/maps.h"
#include "unit.h"

static const char symbols[] = "0000000000000000 A fixed_percpu_data\n"
                              "damaged\n"
                              "ffffffff81000000 T _stext\n"
                              "ffffffffc0500010 t _text\t[xfs]\n"
                              "ffffffffc0600000 T unfinished";

static void assert_text(struct cursor part, const char *text)
{
    assert_int_equal(cursor_left(&part), strlen(text));
    assert_memory_equal(part.at, text, strlen(text));
}

TEST(kallsyms_lines_come_in_parts)
{
    struct cursor text = cursor_make(symbols, strlen(symbols), false);
    struct kallsyms_line line = {0};
    assert_true(kallsyms_next_line(&text, &line) && !line.address && !kallsyms_line_is_code(&line));
    assert_true(kallsyms_next_line(&text, &line) && kallsyms_line_is_code(&line));
    assert_text(line.name, "_stext");
    assert_text(line.module, "");
    assert_true(kallsyms_next_line(&text, &line));
    assert_int_equal(line.address, 0xffffffffc0500010);
    assert_text(line.name, "_text");
    assert_text(line.module, "[xfs]");
    assert_false(kallsyms_next_line(&text, &line));
}

TEST(a_module_does_not_start_the_kernels_text)
{
    AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
    assert_int_equal(write_fully(fd, symbols, strlen(symbols)), 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    const char *name = "";
    uint64_t address;
    assert_int_equal(kallsyms_text_start(path, &name), 0xffffffff81000000);
    assert_string_equal(name, "_stext");
    assert_true(kallsyms_shows_addresses(path));
    assert_false(kallsyms_early_address(path, "_text", &address));
}

TEST(maps_describe_a_mapping_of_our_own)
{
    size_t page = (size_t)getpagesize();
    AUTO_CLOSE int fd = memfd_create("two words", 0);
    void *start = mmap(NULL, page, PROT_READ, MAP_SHARED, fd, (off_t)page);
    CLEANUP(maps_reader_deinit) struct maps_reader maps;
    assert_int_equal(maps_reader_open(&maps, getpid()), 0);
    struct maps_line line = {0};
    while (line.from != (uintptr_t)start)
        assert_true(maps_reader_next(&maps, &line));
    assert_int_equal(line.until - line.from, page);
    assert_int_equal(line.offset, page);
    assert_int_equal(line.protection, PROT_READ);
    assert_true(line.is_shared);
    assert_string_equal(line.path, "/memfd:two words (deleted)");
    munmap(start, page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kallsyms_lines_come_in_parts),
        cmocka_unit_test(a_module_does_not_start_the_kernels_text),
        cmocka_unit_test(maps_describe_a_mapping_of_our_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
