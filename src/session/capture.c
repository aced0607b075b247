#include "session/capture.h"

#include "base/parallel.h"
#include "session/calibration.h"
#include "session/record_queue.h"

struct error *capture_open(struct capture *capture, struct session *session,
                           struct recorder_options options)
{
    *capture = (struct capture){.session = session, .specs = options.specs};
    TRY(session_prepare(session, NULL));
    options.target = session_target(session);
    options.workload = session_workload(session);
    capture->calibration = calibration_run(session, &options);
    /* They tell a call that was preempted in its probes from one that took long. A whole machine
     * has too many of them. */
    options.sampling.switch_events |= capture->calibration && !options.target->system_wide;
    TRY(recorder_open(&options, &capture->recorder));
    if (capture->calibration)
        calibration_conclude(capture->calibration, options.warnings);
    return NULL;
}

struct error *capture_open_recording(struct capture *capture, struct image_options images,
                                     struct warnings *warnings)
{
    recorder_lend_binaries(capture->recorder, &images);
    TRY(catalog_create(&images, warnings, &capture->catalog));
    capture->queue = record_queue_create(recorder_description(capture->recorder, false));
    TRY(recording_open_live(capture->catalog, record_queue_source(capture->queue),
                            &capture->recording));
    capture->recording->exchange = recorder_exchange(capture->recorder);
    capture->recording->runtimes = recorder_runtimes(capture->recorder);
    capture->recording->ends_with_tasks = !session_target(capture->session)->system_wide;
    return NULL;
}

static void *drain(void *untyped)
{
    struct capture *capture = untyped;
    capture->drain_error = session_run(capture->session);
    record_queue_end(capture->queue);
    return NULL;
}

struct error *capture_start(struct capture *capture)
{
    struct priority priority = recorder_priority(capture->recorder);
    TRY(session_start(capture->session,
                      recorder_engine(capture->recorder, record_queue_sink(capture->queue))));
    capture->is_draining = thread_start(&capture->drainer, drain, capture);
    if (capture->is_draining) {
        priority_hand_over(priority, capture->drainer);
        return NULL;
    }
    session_fail(capture->session, 0);
    error_discard(session_run(capture->session));
    return session_wait(capture->session,
                        error_create("cannot start a thread; raise 'ulimit -u' or 'ulimit -v'"));
}

struct error *capture_finish(struct capture *capture, struct error *error)
{
    if (!capture->is_draining)
        return error;
    session_fail(capture->session, error ? error->number : 0);
    record_queue_abandon(capture->queue);
    pthread_join(capture->drainer, NULL);
    capture->is_draining = false;
    return error_first(error, TAKE(capture->drain_error));
}

void capture_close_recording(struct capture *capture)
{
    error_discard(capture_finish(capture, NULL));
    if (capture->recording)
        recording_destroy(TAKE(capture->recording));
    if (capture->catalog)
        catalog_destroy(TAKE(capture->catalog));
    if (capture->queue)
        record_queue_destroy(TAKE(capture->queue));
}

void capture_deinit(struct capture *capture)
{
    capture_close_recording(capture);
    if (capture->recorder)
        recorder_destroy(TAKE(capture->recorder));
    calibration_destroy(TAKE(capture->calibration));
}
