/* The input is folded stacks, after a first line that has it recognised as such. */
#include "analysis/load/profile_loader.h"
#include "analysis/profile/caveats.h"
#include "fuzz.h"
#include "text/report.h"

#define FIRST_LINE "main;first 1\n"

static struct error *report(struct recording *recording)
{
    CLEANUP(profile_loader_deinit) struct profile_loader loader;
    profile_loader_init(&loader, recording->catalog, NULL, NULL);
    struct query query = {.children = true};
    TRY(sort_keys_parse(&query.keys, "dso,sym", &loader.profile, &recording->info.events));
    TRY(profile_loader_add(&loader, recording));
    profile_warn_of_caveats(&loader.profile, true);
    FUZZ_REQUIRE(loader.profile.rows.count);

    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, recording->catalog, FRAMES_INLINED);
    CLEANUP(profile_table_deinit) struct profile_table table;
    profile_table_build(&table, &loader.profile, 0, &frames, &query);
    FUZZ_REQUIRE(table.whole.count == table.whole.weight);
    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    report_print_table(&output, &table,
                       &(struct report_style){.graph = GRAPH_STYLE_DEFAULT, .most_entries = 8});
    FUZZ_REQUIRE(!memchr(output.data, '\x1b', output.size));
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("STINT_THREADS", "1", false);
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    output_printf(&text, FIRST_LINE);
    if (size)
        output_bytes(&text, data, size);
    AUTO_CLOSE int fd = fuzz_file((const uint8_t *)text.data, text.size);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(catalog_destroyp) struct catalog *catalog = NULL;
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    FUZZ_REQUIRE(!catalog_create(&(struct image_options){.offline = true}, &warnings, &catalog));
    if (!error_discard(recording_open(catalog, path, true, &recording)))
        FUZZ_REQUIRE(!report(recording));
    return 0;
}
