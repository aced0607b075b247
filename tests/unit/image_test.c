#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/output.h"
#include "base/parallel.h"
#include "image/demangle/demangle.h"
#include "image/elf/elf_symbols.h"
#include "image/kernel/kallsyms.h"
#include "image/range_index.h"
#include "image/store/cache.h"
#include "unit.h"

static char folder[] = "/tmp/stint-image-XXXXXX";
static struct warnings warnings;

static struct image_store *open_store(struct image_options options)
{
    struct image_store *store = NULL;
    warnings_deinit(&warnings);
    warnings = (struct warnings){0};
    options.cache_folder = "cache";
    assert_ok(image_store_create(&options, &warnings, &store));
    return store;
}
#define STORE(...)                                                                                 \
    CLEANUP(image_store_destroyp)                                                                  \
    struct image_store *store = open_store((struct image_options){__VA_ARGS__})

static void write_text(const char *path, const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static const char *name_at(struct image *image, uint64_t offset)
{
    struct symbol symbol;
    if (!image_find_symbol(image, offset, &symbol))
        return "";
    assert_in_range(offset, symbol.start, symbol.end - 1);
    return symbol.name;
}

static const char *name_in(struct symbol_table *table, uint64_t address)
{
    struct symbol symbol;
    return symbol_table_find(table, address, &symbol, NULL) ? symbol.name : "";
}

TEST(demangling)
{
    static const char *const cases[][2] = {
        {"_ZN2v88internal4Heap7CollectEi", "v8::internal::Heap::Collect"},
        {"_ZN1a1bEv.cold", "a::b"},
        {"_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place"},
        {"_RNvNtCs1234_7mycrate5inner3run", "mycrate::inner::run"},
        {"_D4shop4Cart5totalMFiZl", "shop.Cart.total(int)"},
        {"camlStdlib__List__$40_123", "Stdlib.List.@_123"},
        {"Ljava/util/Map;put([[ILjava/lang/Object;J)V",
         "java.util.Map.put(int[][], java.lang.Object, long)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *name = demangle(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
    assert_null(demangle("main"));
    assert_null(demangle("_Z"));
    assert_null(demangle("caml_alloc"));
    assert_null(demangle("La;b(Lc"));
    /* Each argument is a pair of the one before. */
    AUTO_OUTPUT struct output doubling = OUTPUT_MEMORY;
    output_string(&doubling, "_Z1fI1pIiiE");
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
        output_printf(&doubling, "S0_IS%c_S%c_E", *last, *last);
    output_string(&doubling, "Evv");
    assert_null(demangle(output_as_string(&doubling)));
}

TEST(a_label_of_the_kernel_does_not_name_a_function)
{
    static const char text[] = "1000 T __do_softirq\n1000 T __softirqentry_text_start\n"
                               "1100 T __irqentry_text_start\n1200 T last\n";
    CLEANUP(kallsyms_destroyp)
    struct kallsyms *kallsyms =
        kallsyms_create((struct mapped_file){{(const uint8_t *)text, sizeof text - 1}}, false);
    assert_string_equal(name_in(&kallsyms->kernel, 0x1010), "__do_softirq");
    assert_string_equal(name_in(&kallsyms->kernel, 0x1110), "__irqentry_text_start");
}

TEST(aliases_and_extents)
{
    CLEANUP(symbol_table_deinit) struct symbol_table table = {0};
    symbol_table_add(&table, 0x300, 0x100, "outer", 0);
    symbol_table_add(&table, 0x310, 0x10, "inner", 0);
    symbol_table_add(&table, 0x3f0, 0x1000, "label", SYMBOL_UNSIZED);
    symbol_table_add(&table, 0x100, 16, "weak_and_long", SYMBOL_WEAK);
    symbol_table_add(&table, 0x100, 16, "local_and_long", 0);
    symbol_table_add(&table, 0x100, 16, "__global_and_long", SYMBOL_GLOBAL);
    symbol_table_add(&table, 0x100, 16, "global", SYMBOL_GLOBAL);
    symbol_table_add(&table, 0x100, 16, "short", SYMBOL_GLOBAL);
    symbol_table_add(&table, 0x200, 0x1000, "unsized", SYMBOL_UNSIZED);
    symbol_table_finish(&table);
    static const struct {
        uint64_t address;
        const char *name;
    } cases[] = {{0xff, ""},       {0x10f, "global"}, {0x110, ""},      {0x2ff, "unsized"},
                 {0x310, "inner"}, {0x320, "outer"},  {0x3ff, "outer"}, {0x400, ""}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(name_in(&table, cases[i].address), cases[i].name);
}

TEST(range_index_agrees_with_a_plain_search)
{
    CLEANUP(range_index_deinit) struct range_index index = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 1500; round++) {
        for (uint64_t count = random_below(&seed, 3); count; count--) {
            uint64_t from = random_below(&seed, 5000) << 20;
            uint64_t size = 1 + random_below(&seed, round % 8 ? 20 << 20 : 2000 << 20);
            vector_push(&index.ranges, (struct interval){from, from + size});
        }
        uint64_t address = random_below(&seed, 5100) << 20;
        uint32_t limit = (uint32_t)random_below(&seed, index.ranges.count + 2);
        struct range_neighbours wanted = {NO_RANGE, NO_RANGE};
        for (uint32_t i = 0; i < index.ranges.count; i++) {
            if (interval_holds(index.ranges.items[i], address) && i < limit)
                wanted.before = i;
            else if (interval_holds(index.ranges.items[i], address))
                wanted.after = MIN(wanted.after, i);
        }
        struct range_neighbours found = range_index_find(&index, address, limit);
        assert_memory_equal(&found, &wanted, sizeof found);
    }
}

static struct image *jit_image(struct image_store *store, const char *path, uint32_t incarnation)
{
    return image_store_get(
        store, &(struct image_key){IMAGE_JIT, path, .pid = 7, .incarnation = incarnation});
}

TEST(perf_map_grows_and_later_entries_win)
{
    STORE(0);
    write_text("grows.map", "w", "1000 100 old code\nnonsense\n0x1040 0x10 new\n2000 10 unfini");
    struct image *image = jit_image(store, "grows.map", 0);
    assert_string_equal(name_at(image, 0x1040), "new");
    assert_string_equal(name_at(image, 0x1050), "old code");
    assert_string_equal(name_at(image, 0x2000), "");
    write_text("grows.map", "a", "shed\n");
    image_store_refresh_jit(store);
    assert_string_equal(name_at(image, 0x2000), "unfinished");

    struct image *later = jit_image(store, "grows.map", 1);
    assert_string_equal(name_at(later, 0x1040), "new");
    assert_string_equal(name_at(image, 0x1040), "");
    assert_non_null(strstr(image_symbols_missing(image), "same pid"));
}

/* Quadratic work would pass the test's time limit. */
TEST(saved_map_of_many_overlapping_lines)
{
    STORE(0);
    write_text("stale.map", "w", "0 ffffffff stale\n");
    struct image *image = jit_image(store, "stale.map", 0);
    for (unsigned i = 0; i < 200000; i++) {
        char line[64];
        int size = snprintf(line, sizeof line, "%x %x f%u\n", 0x1000 + i, 400000 - 2 * i, i);
        image_store_add_jit_data(store, 7, JIT_PERF_MAP, (struct bytes){(uint8_t *)line, size});
        if (i % 1000 == 0)
            assert_int_equal(strtoul(name_at(image, 0x1000 + 200000) + 1, NULL, 10), i);
    }
    assert_string_equal(name_at(image, 0x1000 + 12345), "f12345");
    assert_string_equal(name_at(image, 1), "");
}

TEST(perf_map_behind_a_link_or_of_another_user)
{
    write_text("real.map", "w", "1000 10 code\n");
    assert_int_equal(symlink("real.map", "link.map"), 0);
    {
        STORE(.force = true);
        assert_string_equal(name_at(jit_image(store, "link.map", 0), 0x1000), "");
        assert_int_equal(warnings.list.count, 1);
    }
    if (chown("real.map", 65534, 65534) || geteuid())
        skip();
    for (int force = 0; force < 2; force++) {
        STORE(.force = force);
        assert_string_equal(name_at(jit_image(store, "real.map", 0), 0x1000), force ? "code" : "");
        assert_int_equal(warnings.list.count, !force);
    }
}

static void put_words(struct output *output, const uint64_t *words, size_t count)
{
    output_bytes(output, words, count * sizeof *words);
}

static void put_code_load(struct output *dump, uint64_t time, uint64_t address, const char *name)
{
    output_u32(dump, 0);
    output_u32(dump, (uint32_t)(56 + strlen(name) + 1));
    put_words(dump, (uint64_t[]){time, 0, address, address, 0x20, 0}, 6);
    output_bytes(dump, name, strlen(name) + 1);
}

TEST(jitdump_follows_time)
{
    STORE(0);
    AUTO_OUTPUT struct output dump = OUTPUT_MEMORY;
    output_bytes(&dump, (uint32_t[10]){0x4a695444, 1, 40}, 40);
    put_code_load(&dump, 100, 0x1000, "first");
    output_bytes(&dump, (uint32_t[]){1, 64}, 8);
    put_words(&dump, (uint64_t[]){200, 0, 0x2000, 0x1000, 0x2000, 0x20, 0}, 7);
    put_code_load(&dump, 300, 0x1000, "second");
    for (size_t at = 0; at < dump.size; at++)
        image_store_add_jit_data(store, 7, JIT_DUMP, (struct bytes){(uint8_t *)dump.data + at, 1});
    struct image *image = jit_image(store, "absent.map", 0);
    static const struct {
        uint64_t address, time;
        const char *name;
        struct interval valid;
    } cases[] = {{0x1008, 150, "first", {100, 300}},
                 {0x1008, 300, "second", {300, UINT64_MAX}},
                 {0x201f, 250, "first", {200, UINT64_MAX}},
                 {0x2020, 250, "", {0, UINT64_MAX}}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct interval valid = INTERVAL_ALWAYS;
        uint64_t offset = image_jit_offset(image, cases[i].address, cases[i].time, &valid);
        assert_string_equal(name_at(image, offset), cases[i].name);
        assert_memory_equal(&valid, &cases[i].valid, sizeof valid);
    }
}

#define KERNEL_START UINT64_C(0xffffffff91000000)
#define MODULE_START UINT64_C(0xffffffffc0500000)

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffffffff81000000 T _text\n"
                               "ffffffff81000100 t __do_sys_getpid\n"
                               "ffffffff81000100 T __x64_sys_getpid\n"
                               "ffffffff81000200 T last\n"
                               "ffffffffc0500080 t xlog_sync\t[xfs]\n"
                               "ffffffffc0500000 t xfs_first\t[xfs]\n";

static struct image *kernel_at(struct image_store *store, uint64_t start)
{
    return image_store_get(store, &(struct image_key){IMAGE_KERNEL,
                                                      "[kernel.kallsyms]",
                                                      NULL,
                                                      {2, {0xab, 0xcd}},
                                                      .anchor_symbol = "_text",
                                                      .anchor_address = start});
}

static struct image *module_at(struct image_store *store, uint64_t start, struct build_id id)
{
    return image_store_get(
        store, &(struct image_key){IMAGE_MODULE, "[xfs]", "[xfs]", id, .anchor_address = start});
}

TEST(given_kallsyms_slides_into_place)
{
    write_text("kallsyms", "w", kallsyms);
    STORE(.kallsyms = "kallsyms");
    struct image *kernel = kernel_at(store, KERNEL_START);
    assert_string_equal(name_at(kernel, KERNEL_START + 0x1ff), "__x64_sys_getpid");
    assert_string_equal(name_at(kernel, KERNEL_START + 0x100000), "");
    struct image *module = module_at(store, MODULE_START + 0x7000, (struct build_id){0});
    assert_string_equal(name_at(module, MODULE_START + 0x7090), "xlog_sync");

    struct image_store *refused;
    write_text("hidden", "w", "0000000000000000 T _text\n");
    assert_fails(
        image_store_create(&(struct image_options){.kallsyms = "hidden"}, &warnings, &refused),
        "as root");
}

TEST(cached_kallsyms_of_another_boot)
{
    const struct build_id module_id = {2, {0xab, 0xef}};
    static const char *const folders[] = {"cache", "cache/.build-id", "cache/.build-id/ab",
                                          "cache/.build-id/ab/cd", "cache/.build-id/ab/ef"};
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
        mkdir(folders[i], 0700);
    write_text("cache/.build-id/ab/cd/kallsyms", "w", kallsyms);
    write_text("cache/.build-id/ab/ef/kallsyms", "w", strstr(kallsyms, "ffffffffc05"));
    for (int same_boot = 0; same_boot < 2; same_boot++) {
        STORE(0);
        uint64_t start = same_boot ? UINT64_C(0xffffffff81000000) : KERNEL_START;
        assert_string_equal(name_at(kernel_at(store, start), start + 0x200), "last");
        struct image *unproven = module_at(store, MODULE_START, (struct build_id){0});
        assert_string_equal(name_at(unproven, MODULE_START + 0x80), same_boot ? "xlog_sync" : "");
        struct image *proven = module_at(store, MODULE_START + 0x3000, module_id);
        assert_string_equal(name_at(proven, MODULE_START + 0x3080), "xlog_sync");
    }
}

static void put_big(struct output *output, int width, const uint32_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (int byte = width; byte--;)
            output_char(output, (char)(values[i] >> 8 * byte));
    }
}

TEST(big_endian_32_bit_file)
{
    AUTO_OUTPUT struct output file = OUTPUT_MEMORY;
    output_bytes(&file, (char[EI_NIDENT]){"\177ELF\1\2\1"}, EI_NIDENT);
    put_big(&file, 2, (uint32_t[]){ET_EXEC, EM_PPC}, 2);
    put_big(&file, 4, (uint32_t[]){1, 0, 0, 76, 0}, 5);
    put_big(&file, 2, (uint32_t[]){52, 32, 0, 40, 4, 3}, 6);
    put_big(&file, 4, (uint32_t[]){1, 0x10000010, 8, STT_FUNC << 24 | 1}, 4);
    output_bytes(&file, "\0answer", 8);
    put_big(&file, 4, (uint32_t[10]){0}, 10);
    put_big(&file, 4, (uint32_t[10]){0, SHT_NOBITS, SHF_ALLOC, 0x10000000, 0, 64}, 10);
    put_big(&file, 4, (uint32_t[10]){0, SHT_SYMTAB, 0, 0, 52, 16, 3}, 10);
    put_big(&file, 4, (uint32_t[10]){0, SHT_STRTAB, 0, 0, 68, 8}, 10);
    for (size_t size = 0; size <= file.size; size++) {
        CLEANUP(elf_file_destroyp)
        struct elf_file *elf = elf_file_create((struct mapped_file){{(uint8_t *)file.data, size}});
        CLEANUP(symbol_table_deinit) struct symbol_table table = {0};
        elf_add_symbols(elf, SHT_SYMTAB, &table);
        symbol_table_finish(&table);
        assert_string_equal(name_in(&table, 0x10000017), size == file.size ? "answer" : "");
    }
}

static struct image *own_image(struct image_store *store, const char *path)
{
    AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY);
    struct image_key key = {IMAGE_FILE, path};
    if (!build_id_of_file(fd, &key.build_id))
        skip();
    return image_store_get(store, &key);
}

static void look_up_everything(void *context, size_t index, UNUSED unsigned thread)
{
    struct image *image = context;
    for (uint64_t offset = index; offset < 0x40000; offset += 97) {
        struct symbol first, second;
        struct source_frame frames[4];
        size_t count = image_source_frames(image, offset, true, frames, ARRAY_SIZE(frames));
        if ((count && frames[count - 1].function) ||
            (image_find_symbol(image, offset, &first) &&
             !(image_find_symbol(image, offset, &second) && first.name == second.name)))
            abort();
    }
}

TEST(cached_program_across_threads)
{
    STORE(0);
    struct image *image = own_image(store, "/gone/../../program");
    const struct image_key *key = image_key_of(image);
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open("/proc/self/exe");
    assert_ok(cache_add_binary("cache", key->path, &key->build_id, file));
    assert_int_equal(access("cache/gone/_./_./program", F_OK), 0);
    parallel_for(4, look_up_everything, image);
    assert_null(image_symbols_missing(image));

    CLEANUP(symbol_table_deinit) struct symbol_table table = {0};
    uint64_t address;
    struct symbol variable;
    elf_add_symbols(file, SHT_SYMTAB, &table);
    assert_true(symbol_table_address_of(&table, "warnings", &address));
    assert_true(image_find_variable(image, address + 9, &variable));
    assert_string_equal(variable.name, "warnings");
}

TEST(vmlinux_slides_into_place_unless_it_is_another_build)
{
    CLEANUP(symbol_table_deinit) struct symbol_table table = {0};
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open("/proc/self/exe");
    uint64_t anchor, function, address;
    elf_add_symbols(file, SHT_SYMTAB, &table);
    assert_true(symbol_table_address_of(&table, "main", &anchor));
    assert_true(symbol_table_address_of(&table, "demangle", &function));
    uint64_t offset = KERNEL_START + function - anchor;
    for (int same = 0; same < 2; same++) {
        STORE(.vmlinux = "/proc/self/exe");
        struct image_key key = {IMAGE_KERNEL,
                                "[kernel.kallsyms]",
                                NULL,
                                same ? file->build_id : (struct build_id){2, {1, 2}},
                                .anchor_symbol = "main",
                                .anchor_address = KERNEL_START};
        struct image *kernel = image_store_get(store, &key);
        assert_string_equal(name_at(kernel, offset), same ? "demangle" : "");
        assert_int_equal(image_link_address(kernel, offset, &address) && address == function, same);
        assert_int_equal(warnings.list.count, !same);
    }
}

TEST(cache_refuses_links_and_changed_files)
{
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open("/proc/self/exe");
    const struct build_id other = {4, {1, 2, 3, 4}};
    assert_fails(cache_add_binary("guarded", "/program", &other, file), "changed");
    assert_int_equal(mkdir("elsewhere", 0700), 0);
    assert_int_equal(symlink("../elsewhere", "guarded/usr"), 0);
    assert_fails(cache_add_binary("guarded", "/usr/program", &other, file), "--buildid-dir");
    assert_int_equal(rmdir("elsewhere"), 0);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demangling),
        cmocka_unit_test(a_label_of_the_kernel_does_not_name_a_function),
        cmocka_unit_test(aliases_and_extents),
        cmocka_unit_test(range_index_agrees_with_a_plain_search),
        cmocka_unit_test(perf_map_grows_and_later_entries_win),
        cmocka_unit_test(saved_map_of_many_overlapping_lines),
        cmocka_unit_test(perf_map_behind_a_link_or_of_another_user),
        cmocka_unit_test(jitdump_follows_time),
        cmocka_unit_test(given_kallsyms_slides_into_place),
        cmocka_unit_test(cached_kallsyms_of_another_boot),
        cmocka_unit_test(big_endian_32_bit_file),
        cmocka_unit_test(cached_program_across_threads),
        cmocka_unit_test(vmlinux_slides_into_place_unless_it_is_another_build),
        cmocka_unit_test(cache_refuses_links_and_changed_files),
    };
    if (unsetenv("DEBUGINFOD_URLS") || !mkdtemp(folder) || chdir(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    warnings_deinit(&warnings);
    return failures;
}
