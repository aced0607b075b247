#include "export/tracks.h"

#include "base/json.h"

/* A track's tid is its thread's plus a multiple of this, which is above the kernel's limit. */
#define TRACK_STRIDE 10000000
#define MOST_SPAN_TRACKS 200
#define REMEMBERED_SPANS 16

enum track {
    TRACK_SAMPLES,
    TRACK_STATES,
    TRACK_EVENTS,
    TRACK_SPANS
};

/* The outermost spans so far, oldest first. The first may stand for several. */
struct span_track {
    struct interval spans[REMEMBERED_SPANS];
    size_t count;
};

struct thread_tracks {
    uint64_t key;
    int32_t pid, tid;
    struct name_id comm;
    bool used[TRACK_SPANS];
    VECTOR(uint32_t) open; /* the names of the last sample, from the root down */
    uint64_t sampled_until;
    VECTOR(struct span_track) span_tracks;
};

static struct thread_tracks *find_thread(struct tracks *tracks, struct thread_id id)
{
    const struct thread *thread = catalog_thread(tracks->names.catalog, id);
    uint64_t key = (uint64_t)(uint32_t)thread->pid << 32 | (uint32_t)thread->tid;
    struct thread_tracks *found = table_get(&tracks->threads, &key);
    found->pid = thread->pid;
    found->tid = thread->tid;
    found->comm = thread->comm;
    return found;
}

static void put_microseconds(struct output *output, uint64_t nanoseconds)
{
    output_fixed(output, nanoseconds, 1000, 0, 3);
}

/* Ends with a comma, for the name. */
static struct output *begin_event(struct tracks *tracks, char phase,
                                  const struct thread_tracks *thread, size_t track, uint64_t time)
{
    struct output *output = tracks->output;
    output_string(output, tracks->slices++ ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
    output_char(output, phase);
    output_string(output, "\",\"pid\":");
    output_signed(output, thread->pid, 0);
    output_string(output, ",\"tid\":");
    output_signed(output, thread->tid + (int64_t)track * TRACK_STRIDE, 0);
    output_string(output, ",\"ts\":");
    put_microseconds(output, time);
    output_char(output, ',');
    return output;
}

void tracks_begin(struct tracks *tracks)
{
    output_string(tracks->output, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
}

static void put_frame(struct tracks *tracks, char phase, const struct thread_tracks *thread,
                      uint32_t name, uint64_t time)
{
    struct output *output = begin_event(tracks, phase, thread, TRACK_SAMPLES, time);
    output_string(output, "\"name\":");
    output_string(output, interner_string(&tracks->names.names, name));
    output_char(output, '}');
}

static void close_frames(struct tracks *tracks, struct thread_tracks *thread, size_t kept)
{
    while (thread->open.count > kept)
        put_frame(tracks, 'E', thread, thread->open.items[--thread->open.count],
                  thread->sampled_until);
}

void tracks_add_sample(struct tracks *tracks, struct thread_id id, struct stack_id stack,
                       uint64_t time, uint64_t length)
{
    struct thread_tracks *thread = find_thread(tracks, id);
    struct name_cache *names = &tracks->names;
    name_cache_expand(names, stack);
    uint64_t start = time - MIN(length, time);
    /* Timers jitter, so a short gap is not a pause. */
    bool follows =
        thread->used[TRACK_SAMPLES] && start <= thread->sampled_until + MIN(length / 4, NS_PER_MS);
    size_t shared = 0;
    while (follows && shared < MIN(thread->open.count, names->chain.count) &&
           thread->open.items[shared] == names->chain.items[shared])
        shared++;
    close_frames(tracks, thread, shared);
    /* At one instant, speedscope takes a begin before an end of the same name. */
    start = follows ? thread->sampled_until + 1 : start;
    for (size_t i = shared; i < names->chain.count; i++) {
        put_frame(tracks, 'B', thread, names->chain.items[i], start);
        vector_push(&thread->open, names->chain.items[i]);
    }
    thread->sampled_until = MAX(time, start + 1);
    thread->used[TRACK_SAMPLES] = true;
}

void tracks_add_event(struct tracks *tracks, struct thread_id id, uint64_t time,
                      struct bytes members)
{
    struct thread_tracks *thread = find_thread(tracks, id);
    thread->used[TRACK_EVENTS] = true;
    struct output *output = begin_event(tracks, 'X', thread, TRACK_EVENTS, time);
    output_string(output, "\"dur\":0,");
    output_bytes(output, members.data, members.size);
    output_char(output, '}');
}

/* As a begin and an end: a start plus a duration, both rounded, may pass the next one's start. */
void tracks_add_stretch(void *context, const struct stretch *stretch)
{
    struct tracks *tracks = context;
    struct thread_tracks *thread = find_thread(tracks, stretch->thread);
    thread->used[TRACK_STATES] = true;
    for (int end = 0; end < 2; end++) {
        struct output *output = begin_event(tracks, end ? 'E' : 'B', thread, TRACK_STATES,
                                            end ? stretch->time.until : stretch->time.from);
        output_printf(output, "\"name\":\"%s\"", activity_name(stretch->state));
        if (stretch->cpu != NO_CPU)
            output_printf(output, ",\"args\":{\"cpu\":%u}", stretch->cpu);
        output_char(output, '}');
    }
}

/* It fits if each earlier span is wholly before it or wholly inside it. */
static bool place_span(struct span_track *track, struct interval time)
{
    size_t before = track->count;
    while (before && track->spans[before - 1].from > time.from &&
           track->spans[before - 1].until < time.until)
        before--;
    if (before && track->spans[before - 1].until >= time.from)
        return false;
    if (before == REMEMBERED_SPANS) {
        track->spans[1].from = track->spans[0].from;
        memmove(track->spans, track->spans + 1, --before * sizeof *track->spans);
    }
    track->spans[before] = time;
    track->count = before + 1;
    return true;
}

static size_t choose_span_track(struct tracks *tracks, struct thread_tracks *thread,
                                struct interval time)
{
    for (size_t i = 0; i < MOST_SPAN_TRACKS; i++) {
        vector_extend(&thread->span_tracks, i + 1);
        if (place_span(&thread->span_tracks.items[i], time))
            return TRACK_SPANS + i;
    }
    warnings_add(tracks->names.catalog->warnings, "limit",
                 "a thread has more than %d spans at once, so its last track has overlaps that "
                 "viewers may drop; use 'stint export csv --spans'",
                 MOST_SPAN_TRACKS);
    return TRACK_SPANS + MOST_SPAN_TRACKS - 1;
}

void tracks_add_span(void *context, const struct span *span)
{
    struct tracks *tracks = context;
    struct thread_tracks *thread = find_thread(tracks, span->key.thread);
    size_t track = choose_span_track(tracks, thread, (struct interval){span->start, span->end});
    struct output *output = begin_event(tracks, 'X', thread, track, span->start);
    output_string(output, "\"dur\":");
    put_microseconds(output, span->end - span->start);
    output_string(output, ",\"name\":");
    write_json_name(output, catalog_name(tracks->names.catalog, span->key.name));
    /* speedscope tells slices apart by their arguments, so only what is unusual goes there. */
    if (span->failed)
        output_printf(output, ",\"args\":{\"error\":%" PRId64 "}", span->result);
    output_char(output, '}');
}

static void put_name(struct tracks *tracks, const struct thread_tracks *thread, size_t track,
                     const char *kind, const char *name)
{
    struct json json = {begin_event(tracks, 'M', thread, track, 0)};
    json_string(&json, "name", kind);
    json_begin_object(&json, "args");
    json_string(&json, "name", name);
    json_end_object(&json);
    json_end_object(&json);
}

static void name_tracks(struct tracks *tracks, const struct thread_tracks *thread)
{
    static const char *const titles[] = {"samples", "states", "events", "spans"};
    const char *comm = catalog_name(tracks->names.catalog, thread->comm);
    for (size_t track = 0; track < TRACK_SPANS + thread->span_tracks.count; track++) {
        if (track < TRACK_SPANS && !thread->used[track])
            continue;
        AUTO_FREE char *name =
            xasprintf("%s %d %s", comm, thread->tid, titles[MIN(track, TRACK_SPANS)]);
        put_name(tracks, thread, track, "thread_name", name);
    }
}

void tracks_end(struct tracks *tracks)
{
    AUTO_TABLE u64_table processes = {0};
    vector_for_each (thread, &tracks->threads) {
        close_frames(tracks, thread, 0);
        name_tracks(tracks, thread);
        const char *comm =
            machine_task(tracks->recording->machine, thread->pid, thread->pid, LATEST_MOMENT).comm;
        if (comm && !u64_table_get(&processes, (uint32_t)thread->pid)->value++)
            put_name(tracks, thread, 0, "process_name", comm);
    }
    output_string(tracks->output, "\n]}\n");
}

void tracks_deinit(struct tracks *tracks)
{
    vector_for_each (thread, &tracks->threads) {
        vector_deinit(&thread->open);
        vector_deinit(&thread->span_tracks);
    }
    table_deinit(&tracks->threads);
    name_cache_deinit(&tracks->names);
}
