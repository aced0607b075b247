#include "analysis/load/profile_loader.h"
#include "analysis/profile/caveats.h"
#include "analysis/profile/event_choice.h"
#include "event/lacks.h"
#include "export/format.h"
#include "export/gzip.h"
#include "export/pprof_code.h"
#include "pipeline/workers/stack_filter.h"

/* Each sample has a value for every event, so the size is their product. */
#define MOST_EVENTS_IN_PROFILE 128

/* A row that passed the filter. */
struct item {
    const struct thread *thread;
    const struct location_id *frames;
    uint32_t depth, column;
    struct name_id name;
    uint64_t count, weight;
    uint64_t digest; /* of its frames; it spares most comparisons a walk along them */
};

struct exporter {
    const struct export_job *job;
    struct profile_loader loader;
    struct pprof pprof;
    int_list events;
    int shown_event; /* the one that a viewer starts with */
    char *failure;   /* of the first run that failed */
    VECTOR(struct item) items;
    uint32_t *location_ids;
    bool has_waits;
};

static void exporter_deinit(struct exporter *exporter)
{
    profile_loader_deinit(&exporter->loader);
    pprof_deinit(&exporter->pprof);
    vector_deinit(&exporter->events);
    free(exporter->failure);
    vector_deinit(&exporter->items);
    free(exporter->location_ids);
}

static struct error *add_recording(void *context, struct recording *recording)
{
    struct exporter *exporter = context;
    TRY(profile_loader_add(&exporter->loader, recording));
    if (!exporter->failure)
        exporter->failure = recording_failure(recording);
    return NULL;
}

/* An event that never happened is listed too. So all runs of a command have the same types, and a
 * comparison sees the event grow from nothing. */
static struct error *choose_events(struct exporter *exporter)
{
    const struct profile *profile = &exporter->loader.profile;
    const char *typed = exporter->job->options->event;
    AUTO_VECTOR int_list sampled = {0};
    AUTO_VECTOR int_list recorded = {0};
    TRY(profile_list_events(profile, typed, &sampled));
    if (sampled.count > MOST_EVENTS_IN_PROFILE)
        return error_create("%zu events have samples, and a profile holds at most %d; choose one "
                            "with --event",
                            sampled.count, MOST_EVENTS_IN_PROFILE);
    TRY(profile_list_recorded_events(profile, typed, &recorded));
    bool lists_all = !exporter->loader.of_spans && recorded.count <= MOST_EVENTS_IN_PROFILE;
    const int_list *chosen = lists_all ? &recorded : &sampled;
    vector_for_each (event, chosen)
        vector_push(&exporter->events, *event);
    if (exporter->events.count)
        exporter->shown_event = sampled.count ? sampled.items[0] : exporter->events.items[0];
    return NULL;
}

static void choose_items(struct exporter *exporter)
{
    const struct export_job *job = exporter->job;
    const struct profile *profile = &exporter->loader.profile;
    AUTO_FREE uint32_t *columns = xcalloc(profile->events.count, sizeof *columns); /* plus 1 */
    for (uint32_t i = 0; i < exporter->events.count; i++)
        columns[exporter->events.items[i]] = i + 1;
    exporter->location_ids = xcalloc(job->catalog->locations.count, sizeof(uint32_t));
    CLEANUP(stack_filter_destroyp)
    struct stack_filter *filter = stack_filter_create(job->filter, job->catalog);
    vector_for_each (row, &profile->rows) {
        struct stack stack = catalog_stack(job->catalog, row->key.stack);
        const struct thread *thread = catalog_thread(job->catalog, row->key.thread);
        if (!columns[row->key.event] || !filter_accepts_thread(job->filter, job->catalog, thread) ||
            !stack_filter_accepts(filter, row->key.stack))
            continue;
        size_t most = job->options->max_stack, depth = most ? MIN(most, stack.depth) : stack.depth;
        for (size_t i = 0; i < depth; i++)
            exporter->location_ids[stack.frames[i].index] = 1;
        vector_push(&exporter->items, (struct item){thread, stack.frames, (uint32_t)depth,
                                                    columns[row->key.event] - 1, row->key.name,
                                                    row->count, row->weight});
    }
    for (uint32_t id = 0; id < job->catalog->locations.count; id++)
        exporter->has_waits |=
            location_is_wait(catalog_location(job->catalog, (struct location_id){id}));
}

static int compare_names(const struct catalog *catalog, struct name_id a, struct name_id b)
{
    return a.index == b.index ? 0 : strcmp(catalog_name(catalog, a), catalog_name(catalog, b));
}

static int compare_labels(const struct catalog *catalog, const struct item *a, const struct item *b)
{
    int order = 0;
    if (a->thread != b->thread) {
        order = compare_names(catalog, a->thread->host, b->thread->host);
        order = order ? order : COMPARE(a->thread->pid, b->thread->pid);
        order = order ? order : COMPARE(a->thread->tid, b->thread->tid);
        order = order ? order : compare_names(catalog, a->thread->comm, b->thread->comm);
    }
    return order ? order : compare_names(catalog, a->name, b->name);
}

static int compare_items(const void *left, const void *right, void *context)
{
    const struct exporter *exporter = context;
    const struct item *a = left, *b = right;
    const uint32_t *ids = exporter->location_ids;
    int order = compare_labels(exporter->job->catalog, a, b);
    order = order ? order : COMPARE(a->digest, b->digest);
    for (size_t i = 0; !order && i < MIN(a->depth, b->depth); i++)
        order = COMPARE(ids[a->frames[i].index], ids[b->frames[i].index]);
    return order ? order : COMPARE(a->depth, b->depth);
}

static void write_labels(struct exporter *exporter, const struct item *item, struct output *labels)
{
    struct pprof *pprof = &exporter->pprof;
    const struct catalog *catalog = exporter->job->catalog;
    const struct thread *thread = item->thread;
    unsigned lacks =
        exporter->loader.profile.events.items[exporter->events.items[item->column]].lacks;
    const char *comm = catalog_name(catalog, thread->comm);
    AUTO_FREE char *thread_name = xasprintf("%s:%d", comm, thread->tid);
    const struct {
        const char *key, *text;
        int32_t number;
    } rows[] = {
        {"host", catalog_name(catalog, thread->host)},
        {"comm", lacks & LACKS_COMMS ? "" : comm},
        {"thread", lacks & LACKS_TIDS ? "" : thread_name},
        {"span", catalog_name(catalog, item->name)},
        {"pid", "", lacks & LACKS_PIDS ? 0 : thread->pid},
        {"tid", "", lacks & LACKS_TIDS ? 0 : thread->tid},
    };
    labels->size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (!*rows[i].text && rows[i].number <= 0)
            continue;
        protobuf_number(&pprof->detail, LABEL_KEY, pprof_string(pprof, rows[i].key));
        protobuf_number(&pprof->detail, LABEL_STRING, pprof_string(pprof, rows[i].text));
        protobuf_number(&pprof->detail, LABEL_NUMBER, (uint64_t)rows[i].number);
        protobuf_nest(labels, SAMPLE_LABEL, &pprof->detail);
    }
}

/* The leaf is in the high half, so that like stacks lie together and compress well. */
static uint64_t digest_of(const struct item *item, const uint32_t *ids)
{
    uint32_t sum = 0;
    for (size_t i = 1; i < item->depth; i++)
        sum = sum * 8191 + ids[item->frames[i].index];
    return (uint64_t)ids[item->frames[0].index] << 32 | sum;
}

static void write_samples(struct exporter *exporter)
{
    struct pprof *pprof = &exporter->pprof;
    vector_for_each (item, &exporter->items)
        item->digest = digest_of(item, exporter->location_ids);
    vector_sort_with(&exporter->items, compare_items, exporter);
    const struct item *items = exporter->items.items;
    AUTO_OUTPUT struct output labels = OUTPUT_MEMORY;
    uint64_t values[MOST_EVENTS_IN_PROFILE][2] = {0};
    for (size_t start = 0, end = 0; start < exporter->items.count; start = end) {
        const struct item *item = &items[start];
        do {
            values[items[end].column][0] += items[end].count;
            values[items[end].column][1] += items[end].weight;
        } while (++end < exporter->items.count && !compare_items(item, &items[end], exporter));
        if (!start || compare_labels(exporter->job->catalog, item - 1, item))
            write_labels(exporter, item, &labels);
        for (size_t i = 0; i < item->depth; i++)
            output_varint(&pprof->detail, exporter->location_ids[item->frames[i].index]);
        protobuf_nest(&pprof->message, SAMPLE_LOCATIONS, &pprof->detail);
        for (size_t i = 0; i < exporter->events.count; i++) {
            output_varint(&pprof->detail, values[i][0]);
            output_varint(&pprof->detail, values[i][1]);
            values[i][0] = values[i][1] = 0;
        }
        protobuf_nest(&pprof->message, SAMPLE_VALUES, &pprof->detail);
        output_bytes(&pprof->message, labels.data, labels.size);
        protobuf_nest(&pprof->profile, PROFILE_SAMPLE, &pprof->message);
    }
}

/* Stores recognise a profile by these names. */
static const char *type_name(const struct exporter *exporter, const struct profile_event *event)
{
    if (exporter->events.count == 1 && event->weight)
        return event->weight;
    if (exporter->events.count > 1 || !event->weighs_time)
        return event->name;
    if (event->is_spans)
        return "delay";
    if (exporter->has_waits || event->is_wall_clock)
        return "wall";
    return strstr(event->name, "-clock") ? "cpu" : event->name;
}

static void write_period(struct exporter *exporter, const char *type, const char *unit)
{
    struct pprof *pprof = &exporter->pprof;
    uint64_t count = 0, weight = 0;
    vector_for_each (item, &exporter->items) {
        count += item->column ? 0 : item->count;
        weight += item->column ? 0 : item->weight;
    }
    pprof_write_type(pprof, PROFILE_PERIOD_TYPE, type, unit);
    protobuf_number(&pprof->profile, PROFILE_PERIOD, count ? weight / count : 0);
}

static void write_comment(struct pprof *pprof, const char *start, const char *rest)
{
    AUTO_FREE char *text = xasprintf("%s%s", start, rest);
    protobuf_number(&pprof->profile, PROFILE_COMMENT, pprof_string(pprof, text));
}

static void write_types(struct exporter *exporter)
{
    struct pprof *pprof = &exporter->pprof;
    if (!exporter->events.count)
        pprof_write_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    for (size_t i = 0; i < exporter->events.count; i++) {
        const struct profile_event *event =
            &exporter->loader.profile.events.items[exporter->events.items[i]];
        const char *type = type_name(exporter, event);
        const char *unit = profile_event_unit(event, "count");
        AUTO_FREE char *counted = exporter->events.count > 1
                                      ? xasprintf("%s_samples", type)
                                      : xstrdup(event->is_spans ? "spans" : "samples");
        pprof_write_type(pprof, PROFILE_SAMPLE_TYPE, counted, "count");
        pprof_write_type(pprof, PROFILE_SAMPLE_TYPE, type, unit);
        if (!event->weight && !event->is_spans && strcmp(type, event->name) != 0)
            write_comment(pprof, COMMENT_EVENT, event->name);
        if (!i)
            write_period(exporter, type, unit);
        if (exporter->events.items[i] == exporter->shown_event)
            protobuf_number(&pprof->profile, PROFILE_DEFAULT_SAMPLE_TYPE,
                            pprof_string(pprof, type));
    }
}

/* What the profile lacks travels with it. */
static void write_remarks(struct exporter *exporter)
{
    struct pprof *pprof = &exporter->pprof;
    struct warnings *warnings = exporter->job->catalog->warnings;
    warnings_sort(warnings);
    vector_for_each (warning, &warnings->list)
        write_comment(pprof, "", warning->message);
    write_comment(pprof, COMMENT_OURS, "");
    if (warnings->damaged)
        write_comment(pprof, COMMENT_DAMAGED, "");
    if (exporter->failure)
        write_comment(pprof, COMMENT_FAILED, exporter->failure);
    protobuf_number(&pprof->profile, PROFILE_TIME, exporter->loader.wall_start);
    if (!exporter->job->filter->time)
        protobuf_number(&pprof->profile, PROFILE_DURATION, exporter->loader.duration);
}

static struct error *write_pprof(const struct export_job *job)
{
    CLEANUP(exporter_deinit) struct exporter exporter = {job};
    job->catalog->loads_kernel_early = true;
    profile_loader_init(&exporter.loader, job->catalog, job->filter,
                        job->options->spans ? &known_spans : NULL);
    exporter.loader.spans.weighs_own_time = true;
    exporter.loader.profile.chosen_event = job->options->event;
    pprof_init(&exporter.pprof);
    TRY(recordings_for_each(job->recordings, add_recording, &exporter));
    TRY(choose_events(&exporter));
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, job->catalog,
                     FRAMES_LINES | (job->options->no_inline ? 0 : FRAMES_INLINED));
    choose_items(&exporter);
    profile_warn_of_caveats(&exporter.loader.profile, &frames);
    spans_warn_of_unmatched(&exporter.loader.spans);
    if (!exporter.items.count)
        export_warn_of_emptiness(job);
    write_types(&exporter);
    pprof_write_code(&exporter.pprof, job->catalog, &frames, exporter.location_ids);
    write_samples(&exporter);
    write_remarks(&exporter);
    output_gzip(job->output, output_contents(&exporter.pprof.profile));
    return NULL;
}

const struct export_format pprof_format = {
    .name = "pprof",
    .summary = "A profile for pprof, Pyroscope and Parca",
    .shape = EXPORT_BINARY,
    .merges = true,
    .options = EXPORT_EVENT | EXPORT_WEIGHT | EXPORT_SPANS | EXPORT_NO_INLINE | EXPORT_MAX_STACK,
    .write = write_pprof,
};
