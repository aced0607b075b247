#include "tui/screens/live_profile.h"

#include "analysis/profile/caveats.h"
#include "base/parallel.h"
#include "pipeline/stacks/catalog_copy.h"
#include "tui/screens/profile_parts.h"

#define MOST_SAMPLE_ROWS 60000
/* Each has a histogram. */
#define MOST_SPAN_ROWS 8000
/* Caveats quote their shares, so they are given once, when there is enough to judge by. */
#define REFRESHES_BEFORE_CAVEATS 3

static void destroy_snapshot(struct snapshot *untyped)
{
    struct profile_snapshot *snapshot = (struct profile_snapshot *)untyped;
    frame_table_deinit(&snapshot->frames);
    retained_deinit(&snapshot->retained);
    free(snapshot);
}

static void take_snapshot(struct live_profile *live, bool is_last)
{
    struct feed *feed = live->feed;
    bool restarts =
        feed ? atomic_exchange(&feed->wants_reset, false) || feed->zeroing : live->zeroing;
    struct profile_snapshot *next = NEW(struct profile_snapshot);
    next->snapshot = (struct snapshot){1, destroy_snapshot};
    /* The last stretch is short, and may be all but empty. */
    retained_init(&next->retained,
                  live->last && (!restarts || is_last) ? &live->last->retained : NULL,
                  live->profile,
                  (struct retained_options){!live->spans && !is_last,
                                            live->spans ? MOST_SPAN_ROWS : MOST_SAMPLE_ROWS,
                                            ++live->refreshes});
    snapshot_release((struct snapshot *)live->last);
    live->last = next;
    if (live->spans) {
        next->unmatched_begins = live->spans->unmatched_begins;
        next->unmatched_ends = live->spans->unmatched_ends;
        spans_set_idle_waits_apart(live->spans, &next->retained.profile);
    }
    frame_table_init(&next->frames, &next->retained.catalog, live->detail);
    if (is_last ? live->refreshes <= REFRESHES_BEFORE_CAVEATS
                : live->refreshes == REFRESHES_BEFORE_CAVEATS)
        profile_warn_of_caveats(&next->retained.profile, live->spans ? NULL : &next->frames);
}

static void refresh_jit(struct live_profile *live)
{
    if (live->feed && pthread_mutex_trylock(&live->feed->symbols_lock))
        return;
    image_store_refresh_jit(live->profile->catalog->images);
    if (live->feed)
        pthread_mutex_unlock(&live->feed->symbols_lock);
}

static struct profile_view view_of_last(const struct live_profile *live)
{
    struct profile_view view = live->view;
    view.profile = &live->last->retained.profile;
    view.frames = &live->last->frames;
    return view;
}

static struct error *refresh(struct live_profile *live, struct pipeline *pipeline, uint64_t lost)
{
    refresh_jit(live);
    take_snapshot(live, pipeline_is_done(pipeline));
    profile_reset(live->profile);
    table_clear(&live->profile->thread_names);
    pipeline_drop_workers(pipeline);
    catalog_forget(live->profile->catalog, live->spans ? spans_rescue : NULL, live->spans);
    if (!live->feed) {
        struct profile_view view = view_of_last(live);
        return live->print(live->context, &view, lost);
    }
    live->last->snapshot.references++;
    feed_publish(live->feed, &live->last->snapshot);
    return NULL;
}

static void start_browser(struct live_profile *live)
{
    take_snapshot(live, false);
    struct profile_view view = view_of_last(live);
    struct profile_model *model = NEW(struct profile_model);
    profile_model_init(model, &view);
    live->last->snapshot.references++;
    model->snapshot = &live->last->snapshot;
    live->screen = NEW(struct profile_screen);
    *live->screen = profile_screen_for(model);
    live->feed->zeroing = live->zeroing;
    feed_start(live->feed, &live->screen->screen, &profile_kind);
}

struct error *live_profile_run(struct live_profile *live, struct recording *recording)
{
    struct feed *feed = live->feed;
    struct consumer consumer =
        live->spans ? spans_consumer(live->spans) : profile_consumer(live->profile, NULL);
    CLEANUP(pipeline_destroyp) struct pipeline *pipeline = pipeline_create(recording, &consumer, 1);
    if (feed)
        start_browser(live);
    uint64_t due = monotonic_ns() + live->interval_ns, lost = 0;
    while (!pipeline_is_done(pipeline) && !(feed && feed->left)) {
        TRY(pipeline_step(pipeline));
        lost = recording_lost(recording);
        if (feed)
            feed->lost = lost;
        uint64_t now = monotonic_ns();
        if (now < due && !pipeline_is_done(pipeline) && !(feed && feed->wants_reset))
            continue;
        due = now >= due && now - due < live->interval_ns ? due + live->interval_ns
                                                          : now + live->interval_ns;
        TRY(refresh(live, pipeline, lost));
    }
    /* A recording that was read to its end has said so itself. */
    if (lost && !recording->finished)
        warnings_add(recording->catalog->warnings, "lost",
                     "the kernel lost %" PRIu64 " event%s; raise -m, or capture fewer", lost,
                     plural(lost));
    return NULL;
}

void live_profile_deinit(struct live_profile *live)
{
    if (live->screen) {
        profile_model_deinit(live->screen->model);
        free(live->screen->model);
    }
    free(TAKE(live->screen));
    snapshot_release((struct snapshot *)TAKE(live->last));
}
