#include "session/inspection.h"

#include "base/file.h"
#include "base/parallel.h"
#include "capture/inspect/running_threads.h"
#include "capture/sample/snapshot.h"
#include "capture/symbols/jit_follower.h"

#include "perfdata/encode.h"
#include "session/record_queue.h"

#define EVENT_ID 1

static const struct perf_event_attr attr = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .sample_period = 1,
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                   PERF_SAMPLE_CALLCHAIN,
    .sample_id_all = true,
    .use_clockid = true,
    .clockid = CLOCK_MONOTONIC,
};

static struct error *explain_refusal(const struct thread_view *view)
{
    struct error *error = error_system(view->refusal, "cannot look at process %d", view->pid);
    if (file_read_number(0, "/proc/sys/kernel/yama/ptrace_scope") > 0)
        return error_advise(error, "run as root, or set kernel.yama.ptrace_scope to 0 if the "
                                   "process is your own");
    return error_advise(error, "it is another user's, or has made itself undumpable; run as root, "
                               "with CAP_SYS_PTRACE in a container");
}

/* It is an error only if nothing can be seen. */
static struct error *check_access(const struct thread_views *views, struct warnings *warnings)
{
    bool sees_any = false;
    const struct thread_view *refused = NULL;
    vector_for_each (view, &views->list)
        sees_any |= !view->refusal && (view->is_resting || view->state == 'R');
    vector_for_each (view, &views->list) {
        if (!view->refusal || (refused && refused->pid == view->pid))
            continue;
        refused = view;
        CLEANUP(error_destroyp) struct error *error = explain_refusal(view);
        if (!sees_any)
            return TAKE(error);
        warnings_add(warnings, "refused", "%s", error->message);
    }
    if (views->kernel_is_hidden)
        warnings_add(warnings, "kernel_stacks",
                     "of each kernel stack only the innermost function is shown; run as root for "
                     "the rest");
    return NULL;
}

/* Opens the very binaries that are mapped, and copies the names of generated code. */
static void follow_mappings(struct inspection *inspection, struct output *records,
                            struct warnings *warnings)
{
    CLEANUP(jit_follower_deinit) struct jit_follower jit = {0};
    CLEANUP(event_table_deinit) struct event_table events = {0};
    event_table_add(&events, &attr);
    for (size_t at = 0; at < records->size;) {
        struct record record = record_at((const uint8_t *)records->data + at, false);
        struct side_record side;
        at += record.size;
        if (record.type != PERF_RECORD_MMAP2 || !side_record_decode(&side, &events, record))
            continue;
        binaries_note_mapping(&inspection->binaries, &side);
        jit_follower_note(&jit, &side);
        runtime_follower_note(&inspection->runtimes, &side);
    }
    jit_follower_copy(&jit, records, true);
    jit_follower_warn(&jit, warnings);
    runtime_follower_tick(&inspection->runtimes, &jit);
}

static void encode_machine(const struct thread_views *views, struct output *records)
{
    bool has_kernel = false;
    vector_for_each (view, &views->list) {
        has_kernel |= view->kernel_chain.count > 0;
        if (view == views->list.items || view[-1].pid != view->pid)
            snapshot_process(records, &attr, view->pid, false);
    }
    if (has_kernel)
        snapshot_kernel(records, &attr);
}

static void encode_threads(struct inspection *inspection, struct output *records)
{
    uint64_t now = monotonic_ns();
    vector_for_each (view, &inspection->views.list) {
        AUTO_OUTPUT struct output chain = OUTPUT_MEMORY;
        runtime_set_peek(inspection->runtimes.set, view->pid, now, RUNTIME_STEPS);
        thread_views_read_heap(&inspection->views, view, inspection->runtimes.set);
        vector_for_each (address, &view->kernel_chain)
            output_u64(&chain, *address);
        thread_view_add_user_chain(view, &inspection->exchange, now, &chain);
        encode_sample(
            records, &attr,
            &(struct made_up_sample){.misc = PERF_RECORD_MISC_USER,
                                     .pid = view->pid,
                                     .tid = view->tid,
                                     .time = now,
                                     .period = (uint64_t)(view - inspection->views.list.items),
                                     .chain = {(const uint8_t *)chain.data, chain.size / 8}});
    }
}

static struct error *open_recording(struct inspection *inspection, struct image_options images,
                                    struct warnings *warnings)
{
    AUTO_OUTPUT struct output records = OUTPUT_MEMORY;
    encode_event(&records, 0, &attr, "threads", &(uint64_t){EVENT_ID}, 1);
    encode_extension(&records, EXTENSION_FLAGGED_EVENT, &(uint64_t){0}, sizeof(uint64_t));
    encode_stack_fault(&records, STACK_RUNTIME, RUNTIME_FAULT_EXPLANATION);
    snapshot_build_ids(&records);
    inspection->queue = record_queue_create(output_contents(&records));
    records.size = 0;
    encode_machine(&inspection->views, &records);
    binaries_init(&inspection->binaries, warnings);
    runtime_follower_init(&inspection->runtimes, attr.clockid);
    follow_mappings(inspection, &records, warnings);
    encode_threads(inspection, &records);
    struct record_sink sink = record_queue_sink(inspection->queue);
    sink.add(sink.context, &records);
    record_queue_end(inspection->queue);

    images.held = inspection->binaries.held;
    TRY(catalog_create(&images, warnings, &inspection->catalog));
    TRY(recording_open_live(inspection->catalog, record_queue_source(inspection->queue),
                            &inspection->recording));
    inspection->recording->exchange = &inspection->exchange;
    inspection->recording->runtimes = inspection->runtimes.set;
    return NULL;
}

struct error *inspection_run(struct inspection *inspection, const struct target_options *options,
                             struct image_options images, struct warnings *warnings)
{
    TRY(target_resolve(&inspection->target, options, NULL));
    warnings_add_all(warnings, &inspection->target.omissions);
    thread_views_take(&inspection->views, &inspection->target,
                      VIEW_CONTENTS | VIEW_USER_STACK | VIEW_KERNEL_STACK);
    running_threads_sample(&inspection->views, warnings);
    TRY(check_access(&inspection->views, warnings));
    TRY(open_recording(inspection, images, warnings));
    inspection->report =
        (struct stuck_report){.views = &inspection->views, .catalog = inspection->catalog};
    struct consumer consumer = stuck_report_consumer(&inspection->report);
    TRY(pipeline_run(inspection->recording, &consumer, 1));
    runtime_follower_warn(&inspection->runtimes, true, warnings, NULL);
    stuck_report_finish(&inspection->report, warnings);
    return inspection->report.groups.count ? NULL : error_create("the target has exited");
}

void inspection_deinit(struct inspection *inspection)
{
    stuck_report_deinit(&inspection->report);
    recording_destroyp(&inspection->recording);
    catalog_destroyp(&inspection->catalog);
    if (inspection->queue)
        record_queue_destroy(inspection->queue);
    if (inspection->binaries.held)
        binaries_deinit(&inspection->binaries);
    runtime_follower_deinit(&inspection->runtimes);
    exchange_deinit(&inspection->exchange);
    thread_views_deinit(&inspection->views);
    target_deinit(&inspection->target);
}
