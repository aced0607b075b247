/* The input is a recording, which is reported, printed, paired into spans and summed up by system
 * call. The binaries that it names are looked for in a folder that does not exist. */
#include "analysis/load/profile_loader.h"
#include "analysis/narrow/critical_path.h"
#include "analysis/profile/caveats.h"
#include "analysis/syscalls/syscall_replay.h"
#include "fuzz.h"
#include "text/description.h"
#include "text/records/dump.h"
#include "text/records/script.h"
#include "text/report.h"

#define NOWHERE "/nonexistent"

/* Loading the running kernel's own list would take most of the time. */
static const char kernel_symbols[] = "ffffffff81000000 T _text\n"
                                     "ffffffff81000000 T _stext\n"
                                     "ffffffff81080000 t first\n"
                                     "ffffffffc0000000 t second\t[module]\n";

static void print_profile(struct profile *profile, struct query *query, struct output *output)
{
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, profile->catalog, FRAMES_INLINED);
    profile_warn_of_caveats(profile, &frames);
    struct report_style style = {.graph = GRAPH_STYLE_DEFAULT, .most_entries = 8};
    for (uint32_t event = 0; event < MIN(profile->events.count, 4); event++) {
        CLEANUP(profile_table_deinit) struct profile_table table;
        profile_table_build(&table, profile, event, &frames, query);
        uint64_t count = 0;
        vector_for_each (entry, &table.entries)
            count += entry->self.count;
        FUZZ_REQUIRE(count == table.whole.count);
        report_print_table(output, &table, &style);
        report_json_table(&(struct json){output}, &table, &style);
    }
}

static struct error *report(struct recording *recording, struct output *output)
{
    CLEANUP(profile_loader_deinit) struct profile_loader loader;
    profile_loader_init(&loader, recording->catalog, NULL, NULL);
    const struct event_table *events = &recording->info.events;
    struct query query = {.children = true};
    TRY(sort_keys_parse(&query.keys, events->list.items[0]->format ? "trace,sym" : "tid,cpu,sym",
                        &loader.profile, events));
    TRY(profile_loader_add(&loader, recording));
    header_print(output, recording);
    print_profile(&loader.profile, &query, output);
    return NULL;
}

static struct error *report_waits(struct recording *recording, struct output *output)
{
    CLEANUP(profile_loader_deinit) struct profile_loader loader;
    const struct filter filter = {.time = "10%-40% 60%-100%"};
    profile_loader_init(&loader, recording->catalog, &filter, NULL);
    struct query query = {0};
    TRY(sort_keys_parse(&query.keys, "waker,cmdline", &loader.profile, &recording->info.events));
    TRY(profile_loader_add(&loader, recording));
    print_profile(&loader.profile, &query, output);
    return NULL;
}

/* Asks for all that the first event has. */
static struct error *report_in_levels(struct recording *recording, struct output *output)
{
    CLEANUP(profile_loader_deinit) struct profile_loader loader;
    struct profile *profile = &loader.profile;
    profile_loader_init(&loader, recording->catalog, NULL, NULL);
    const struct perf_event_attr *attr = &recording->info.events.list.items[0]->attr;
    struct sheet_request request = {.usual_keys = "time,sym",
                                    .latency = attr->context_switch,
                                    .cpu_modes = true,
                                    .hierarchy = true};
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        profile->mode = PROFILE_OF_BRANCHES;
        request.sort = "symbol_from,dso_to,cycles";
    } else if (attr->sample_type & PERF_SAMPLE_DATA_SRC) {
        profile->mode = PROFILE_OF_MEMORY;
        request.sort = "mem,symbol_daddr,weight";
    }
    profile->time_quantum = UINT64_C(1) << 50;
    struct query query = {0};
    struct sheet_plan plan;
    TRY(sheet_plan_parse(&plan, &request, &query, profile, &recording->info.events));
    TRY(profile_loader_add(&loader, recording));
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, profile->catalog, FRAMES_PLACES);
    CLEANUP(rows_by_event_deinit) rows_by_event rows = rows_by_event_list(profile);
    AUTO_VECTOR int_list events = {0};
    for (int event = 0; event < (int)MIN(profile->events.count, 4); event++)
        vector_push(&events, event);
    if (!events.count)
        return NULL;
    CLEANUP(sheet_deinit) struct sheet sheet;
    sheet_build(&sheet, &plan, profile, &events, &rows, &frames, &query);
    report_print_sheet(output, &sheet, &(struct report_style){.graph.layout = LAYOUT_NONE});
    return NULL;
}

static struct error *find_path(struct recording *recording, UNUSED struct output *output)
{
    CLEANUP(thread_times_deinit) struct thread_times path = {0};
    return critical_path_find(&path, recording);
}

static struct error *script(struct recording *recording, struct output *output)
{
    struct script_style style = {
        .show_tasks = true, .show_mmaps = true, .show_lost = true, .show_switches = true};
    return script_print(recording, &(struct filter){0}, &style, output);
}

static struct error *pair(struct recording *recording, struct output *output)
{
    CLEANUP(profile_loader_deinit) struct profile_loader loader;
    profile_loader_init(&loader, recording->catalog, NULL, &known_spans);
    TRY(profile_loader_begin(&loader, recording));
    struct query query = {0};
    TRY(sort_keys_parse(&query.keys, "comm,name", &loader.profile, &recording->info.events));
    TRY(profile_loader_read(&loader, recording));
    print_profile(&loader.profile, &query, output);
    return NULL;
}

static bool take_line(UNUSED void *context, UNUSED const struct traced_thread *thread,
                      UNUSED const struct syscall_event *event)
{
    return true;
}

/* Puts the number of calls and their total time in `output`. */
static struct error *count_calls(struct recording *recording, bool lines, struct output *output)
{
    static const struct syscall_selection all;
    const struct syscall_replay_options options = {&all, &(string_list){0}, &(struct filter){0},
                                                   &(int_list){0}, .syscalls = true};
    const struct syscall_observer observer = {.line = lines ? take_line : NULL};
    CLEANUP(syscall_collector_deinit) struct syscall_collector collector;
    syscall_collector_init(&collector, &(struct syscall_collector_options){.summary = true},
                           &observer);
    uint64_t end = 0, calls = 0, total = 0;
    TRY(syscall_replay(recording, &options, &collector, &end));
    syscall_collector_end(&collector, end);
    vector_for_each (cell, &collector.whole.cells) {
        calls += cell->figures.durations.count;
        total += cell->figures.durations.total;
    }
    output_printf(output, "%" PRIu64 " %" PRIu64, calls, total);
    return NULL;
}

static struct error *count_with_lines(struct recording *recording, struct output *output)
{
    return count_calls(recording, true, output);
}

static struct error *count_alone(struct recording *recording, struct output *output)
{
    return count_calls(recording, false, output);
}

/* Gives what `use` wrote. */
static char *read_with(const char *path, struct warnings *warnings,
                       struct error *(*use)(struct recording *, struct output *))
{
    AUTO_CLOSE int fd = fuzz_file((const uint8_t *)kernel_symbols, strlen(kernel_symbols));
    AUTO_FREE char *kallsyms = xasprintf("/proc/self/fd/%d", fd);
    CLEANUP(catalog_destroyp) struct catalog *catalog = NULL;
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    struct image_options options = {
        .symfs = NOWHERE, .cache_folder = NOWHERE, .kallsyms = kallsyms, .offline = true};
    FUZZ_REQUIRE(!catalog_create(&options, warnings, &catalog));
    if (!error_discard(recording_open(catalog, path, true, &recording)))
        error_discard(use(recording, &output));
    return output_take_string(&output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("STINT_THREADS", "1", false);
    AUTO_CLOSE int fd = fuzz_file(data, size);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    free(read_with(path, &warnings, report));
    free(read_with(path, &warnings, report_waits));
    free(read_with(path, &warnings, report_in_levels));
    free(read_with(path, &warnings, dump_print));
    free(read_with(path, &warnings, find_path));
    free(read_with(path, &warnings, script));
    free(read_with(path, &warnings, pair));
    /* A summary alone takes short cuts that lines rule out. */
    AUTO_FREE char *alone = read_with(path, &warnings, count_alone);
    AUTO_FREE char *with_lines = read_with(path, &warnings, count_with_lines);
    FUZZ_REQUIRE(!strcmp(alone, with_lines));
    return 0;
}
