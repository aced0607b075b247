#include "pipeline/scan/file_scan.h"

#include "base/parallel.h"

#define SMALLEST_PART ((uint64_t)2 << 20)
#define PARTS_PER_THREAD 4

struct part {
    struct scan scan;
    struct reader reader; /* without its buffer once scanned */
    uint64_t start, end;
    bool compressed;
} __attribute__((aligned(64)));

struct job {
    const struct reader *model;
    struct part *parts;
    size_t count;
    uint64_t start, part_size;
    uint16_t store;
};

static void scan_part(const struct job *job, size_t index, uint64_t start, bool guess)
{
    struct part *part = &job->parts[index];
    struct reader *reader = &part->reader;
    const struct event_table *events = job->model->events;
    uint64_t stop = index + 1 < job->count ? job->start + (index + 1) * job->part_size : UINT64_MAX;
    reader_init(reader, job->model->stream, events, start, stop);
    if (guess)
        reader_synchronise(reader);
    if (!index)
        reader_continue(reader, job->model);
    part->start = reader_position(reader);
    part->compressed = false;
    for (struct record record; !part->compressed && reader_next(reader, &record);) {
        if (LIKELY(record_is_from_kernel(record.type))) {
            scan_add(&part->scan, events, record, job->store,
                     reader_position(reader) - record.size);
            if (events->uniform && record.type == PERF_RECORD_SAMPLE)
                reader->at = scan_extend_run(&part->scan, events, reader->at, reader->limit);
        } else if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2) {
            part->compressed = true;
        } else {
            scan_add_tool_record(&part->scan, record, reader->swap, reader);
        }
    }
    part->end = reader_position(reader);
    reader_unload(reader);
}

static void scan_guessed_part(void *context, size_t index, UNUSED unsigned thread)
{
    const struct job *job = context;
    scan_part(job, index, job->start + index * job->part_size, index > 0);
}

static void part_deinit(struct part *part)
{
    scan_deinit(&part->scan);
    reader_deinit(&part->reader);
}

/* The number of parts that hold the stream, each starting where the one before it ended. */
static size_t mend_guesses(const struct job *job)
{
    size_t index = 1;
    for (; index < job->count; index++) {
        const struct part *before = &job->parts[index - 1];
        if (before->compressed || before->reader.seal.flags & SEAL_IS_LAST)
            break;
        if (job->parts[index].start != before->end) {
            part_deinit(&job->parts[index]);
            scan_part(job, index, before->end, false);
        }
    }
    return index;
}

bool scan_file_in_place(struct scan *scan, struct reader *reader, uint16_t store)
{
    uint64_t start = reader_position(reader),
             size = reader->stream->end - MIN(start, reader->stream->end);
    size_t most = parallel_thread_count() > 1 ? parallel_thread_count() * PARTS_PER_THREAD : 1;
    size_t count = MAX(MIN(most, size / SMALLEST_PART), 1);
    struct part parts[count];
    memset(parts, 0, sizeof parts);
    struct job job = {reader, parts, count, start, size / count, store};
    parallel_for(count, scan_guessed_part, &job);

    size_t used = mend_guesses(&job);
    bool in_place = !parts[used - 1].compressed;
    for (size_t i = 0; in_place && i < used; i++) {
        scan_append(scan, &parts[i].scan);
        reader_absorb(reader, &parts[i].reader, parts[i].end);
    }
    for (size_t i = 0; i < count; i++)
        part_deinit(&parts[i]);
    return in_place;
}
