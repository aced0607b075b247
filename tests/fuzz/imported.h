/* What the fuzz targets of imported profiles share. */
#pragma once

#include "analysis/load/profile_loader.h"
#include "analysis/profile/caveats.h"
#include "event/lacks.h"
#include "fuzz.h"
#include "text/report.h"

static inline struct error *report_imported(struct recording *recording)
{
    CLEANUP(profile_loader_deinit) struct profile_loader loader;
    profile_loader_init(&loader, recording->catalog, NULL, NULL);
    struct query query = {.children = true};
    TRY(sort_keys_parse(&query.keys, "comm,dso,sym", &loader.profile, NULL));
    TRY(profile_loader_add(&loader, recording));
    /* A reader makes no record that the pipeline rejects. */
    vector_for_each (warning, &recording->catalog->warnings->list)
        FUZZ_REQUIRE(!strstr(warning->message, "impossible"));
    if (!loader.profile.events.count)
        return NULL;

    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, recording->catalog, FRAMES_INLINED | FRAMES_LINES);
    profile_warn_of_caveats(&loader.profile, &frames);
    CLEANUP(profile_table_deinit) struct profile_table table;
    profile_table_build(&table, &loader.profile, 0, &frames, &query);
    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    report_print_table(&output, &table,
                       &(struct report_style){.graph = GRAPH_STYLE_DEFAULT, .most_entries = 8});
    FUZZ_REQUIRE(!strchr(output_as_string(&output), '\x1b'));
    return NULL;
}

/* `start` goes before the data, to have it recognised. */
static inline int fuzz_imported(const char *start, const uint8_t *data, size_t size)
{
    setenv("STINT_THREADS", "1", false);
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    output_string(&text, start);
    if (size)
        output_bytes(&text, data, size);
    AUTO_CLOSE int fd = fuzz_file((const uint8_t *)output_as_string(&text), text.size);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(catalog_destroyp) struct catalog *catalog = NULL;
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    FUZZ_REQUIRE(!catalog_create(&(struct image_options){.offline = true}, &warnings, &catalog));
    if (!error_discard(recording_open(catalog, path, true, &recording)) &&
        events_lack(&recording->info.events))
        FUZZ_REQUIRE(!report_imported(recording));
    return 0;
}
