#include "pipeline/scan/recording.h"

#include <stdio.h>
#include <time.h>

#include "base/file.h"
#include "base/parse.h"
#include "event/lacks.h"
#include "import/input.h"
#include "pipeline/scan/scanner.h"
#include "pipeline/scan/tool_records.h"
#include "unwind/exchange.h"

#define IDENTIFYING_SIZE 65536
#define MOST_LOST_PERCENT 1
/* A task takes samples for a short while after its exit record. */
#define EXIT_GRACE (5 * NS_PER_SECOND)
#define COPY_GRACE (20 * NS_PER_MS)
/* Where it cannot, other tasks' events may still name it. */
#define SHORT_EXIT_GRACE (200 * NS_PER_MS)

static const char *find_kernel_path(void *context)
{
    const struct recording_info *info = context;
    vector_for_each (entry, &info->build_ids) {
        bool is_module = entry->path[0] == '[' ? !after_prefix(entry->path, "[kernel.")
                                               : strstr(entry->path, ".ko") != NULL;
        if (entry->in_kernel && !is_module)
            return entry->path;
    }
    return NULL;
}

static struct recording *recording_create(struct catalog *catalog)
{
    struct recording *recording = NEW(struct recording);
    recording->catalog = catalog;
    recording->scanner = NEW(struct scanner);
    recording->scanner->preamble = recording->scanner->kernel_symbols = OUTPUT_MEMORY;
    recording->tally = &recording->scanner->scan.tally;
    return recording;
}

static struct error *start(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    recording->name = scanner->file.name;
    catalog_settle(recording->catalog);
    TRY(catalog_add_local_store(recording->catalog, &scanner->local_images));
    recording->machine = machine_create(
        &(struct machine_options){recording->catalog->images, scanner->local_images,
                                  recording_info_build_id, find_kernel_path, &recording->info});
    struct error *error = scanner_start(recording);
    return error ? error_wrap(error, "%s", recording->name) : NULL;
}

static void identify(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    const struct stream *stream = &scanner->file.streams.items[0];
    image_store_set_kernel_release(recording->catalog->images, recording->info.os_release);
    vector_for_each (event, &recording->info.events.list) {
        if (!(*event)->attr.use_clockid || (*event)->attr.clockid != CLOCK_MONOTONIC)
            image_store_doubt_jit_times(scanner->local_images);
    }
    if (!stream->seekable)
        return;
    AUTO_FREE uint8_t *start = xmalloc(IDENTIFYING_SIZE);
    ssize_t size = pread_fully(stream->fd, start, IDENTIFYING_SIZE, 0);
    if (size <= 0)
        return;
    struct bytes bytes = {start, (size_t)size};
    image_store_set_recording(scanner->local_images, bytes);
    image_store_allow_files_until(recording->catalog->images, scanner->file.modified);
}

struct error *recording_open(struct catalog *catalog, const char *path, bool force,
                             struct recording **recording)
{
    CLEANUP(recording_destroyp) struct recording *made = recording_create(catalog);
    TRY(input_open(&made->scanner->file, &(struct input_request){.path = path,
                                                                 .force = force,
                                                                 .selection = catalog->selection,
                                                                 .info = &made->info,
                                                                 .warnings = catalog->warnings}));
    TRY(start(made));
    identify(made);
    *recording = TAKE(made);
    return NULL;
}

struct error *recording_open_live(struct catalog *catalog, struct record_source source,
                                  struct recording **recording)
{
    CLEANUP(recording_destroyp) struct recording *made = recording_create(catalog);
    made->is_live = true;
    made->scanner->file =
        (struct perf_file){.name = xstrdup("the capture"), .is_pipe_format = true};
    vector_push(&made->scanner->file.streams,
                (struct stream){.fd = -1, .source = source, .end = UINT64_MAX});
    recording_info_init(&made->info, false);
    TRY(start(made));
    *recording = TAKE(made);
    return NULL;
}

void recording_destroy(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    if (recording->machine)
        machine_destroy(recording->machine);
    reader_deinit(&scanner->reader);
    spool_deinit(&scanner->spool);
    losses_deinit(&scanner->losses);
    decompressor_deinit(&scanner->decompressor);
    scan_deinit(&scanner->scan);
    output_deinit(&scanner->preamble);
    output_deinit(&scanner->kernel_symbols);
    table_deinit(&scanner->counters);
    table_deinit(&scanner->deferred);
    table_deinit(&scanner->named_frames);
    thread_times_deinit(&recording->kept);
    recording_info_deinit(&recording->info);
    perf_file_deinit(&scanner->file);
    free(scanner);
    free(recording);
}

static void apply_command_line(struct machine *machine, struct cursor payload)
{
    int32_t pid = (int32_t)cursor_u32(&payload);
    const uint8_t *words = payload.at + sizeof(struct command_line_head) - sizeof pid;
    size_t size = (size_t)(payload.end - words);
    char *text = memcpy(xcalloc(size + 1, 1), words, size);
    while (size && !text[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(text[i] ?: ' ');
    machine_set_command_line(machine, pid, text);
}

static int compare_held(const void *left, const void *right)
{
    const struct held_record *a = left, *b = right;
    return a->moment != b->moment ? COMPARE(a->moment, b->moment) : COMPARE(a->order, b->order);
}

static void apply_changes(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    held_list *changes = &scanner->scan.changes;
    vector_for_each (change, changes) {
        if (!change->order)
            change->order = ++scanner->next_order;
    }
    vector_sort(changes, compare_held);
    size_t kept = 0;
    vector_for_each (change, changes) {
        if (change->moment >= scanner->until) {
            changes->items[kept++] = *change;
            continue;
        }
        struct side_record side;
        const struct event_table *events = &recording->info.events;
        struct record record = record_at(change->data, events->swap);
        if (record.type == EXTENSION_RECORD) {
            apply_command_line(recording->machine, extension_of(record, events->swap).payload);
        } else if (side_record_decode(&side, events, record)) {
            side.moment = change->moment;
            machine_apply(recording->machine, &side);
        }
        scanner->machine_changes++;
        free(change->data);
    }
    changes->count = kept;
}

static void keep_fault_explanations(const struct recording *recording)
{
    struct catalog *catalog = recording->catalog;
    for (size_t i = 0; i < MOST_STACK_FAULTS; i++) {
        const char *explanation = recording->info.fault_explanations[i];
        if (explanation && !catalog->fault_explanations[i])
            catalog->fault_explanations[i] =
                catalog_name(catalog, catalog_add_name(catalog, explanation));
    }
}

struct error *recording_advance(struct recording *recording)
{
    struct scanner *scanner = recording->scanner;
    spool_release(&scanner->spool, scanner->until);
    /* A sample may come a little after its copy, and so in the next window. */
    if (recording->exchange)
        exchange_release_copies(recording->exchange,
                                scanner->until - MIN(scanner->until, COPY_GRACE));
    uint64_t grace = recording->ends_with_tasks ? SHORT_EXIT_GRACE : EXIT_GRACE;
    if (recording->is_live && scanner->until > grace)
        machine_forget(recording->machine, scanner->until - grace);
    struct error *error = scanner_advance(recording);
    if (error)
        return error_wrap(error, "%s", recording->name);
    if (!scanner->file_name.index) {
        scanner->host =
            catalog_add_name(recording->catalog, recording->info.hostname ?: "[unknown]");
        scanner->file_name = catalog_add_name(recording->catalog, recording->name);
    }
    keep_fault_explanations(recording);
    apply_changes(recording);
    tool_records_name_kernel(recording);
    losses_update(&scanner->losses, &scanner->scan, scanner->until);
    recording->has_losses = scanner->losses.times.count > 0;
    return NULL;
}

uint64_t recording_lost(const struct recording *recording)
{
    const struct tally *tally = &recording->scanner->scan.tally;
    /* With this format the recorder ends with each event's total, which repeats the LOST records.
     */
    if (recording->info.events.list.items[0]->attr.read_format & FORMAT_LOST)
        return MAX(tally->lost_records, tally->lost_samples);
    return tally->lost_records + tally->lost_samples;
}

char *recording_failure(const struct recording *recording)
{
    if (recording->info.failure)
        return xstrdup(recording->info.failure);
    struct command_end end = recording->info.command_end;
    if (end.fate == COMMAND_EXITED && end.number)
        return xasprintf("its command exited with status %u", end.number);
    if (end.fate == COMMAND_KILLED)
        return xasprintf("its command was killed by signal %u", end.number);
    if (end.fate == COMMAND_UNFINISHED)
        return xstrdup("the capture stopped before its command did");
    uint64_t lost = recording_lost(recording), kept = recording->tally->by_type[PERF_RECORD_SAMPLE];
    double share = lost ? 100 * (double)lost / ((double)lost + (double)kept) : 0;
    return share > MOST_LOST_PERCENT ? xasprintf("%.0f%% of its samples were lost", share) : NULL;
}

bool recording_is_losing(const struct recording *recording, uint64_t moment)
{
    return losses_cover(&recording->scanner->losses, moment);
}

uint64_t recording_window_end(const struct recording *recording)
{
    return recording->scanner->until;
}

bool recording_has_backlog(const struct recording *recording)
{
    const struct record_source *source = &recording->scanner->file.streams.items[0].source;
    return source->is_ready(source->context);
}

const struct perf_file *recording_file(const struct recording *recording)
{
    return &recording->scanner->file;
}

static struct name_id host_of(const struct recording *recording, int32_t pid)
{
    if (!(recording->info.events.list.items[0]->lacks & LACKS_ONE_HOST))
        return recording->scanner->host;
    const char *name = machine_task(recording->machine, pid, pid, LATEST_MOMENT).comm;
    return name ? catalog_add_name(recording->catalog, name) : recording->scanner->host;
}

struct thread_id recording_thread(const struct recording *recording, int32_t pid, int32_t tid,
                                  const char *comm)
{
    struct catalog *catalog = recording->catalog;
    char nameless[16];
    if (!comm)
        snprintf(nameless, sizeof nameless, ":%d", tid);
    struct thread thread = {.pid = pid,
                            .tid = tid,
                            .comm = catalog_add_name(catalog, comm ?: nameless),
                            .host = host_of(recording, pid),
                            .file = recording->scanner->file_name};
    return catalog_add_thread(catalog, &thread);
}

bool recording_find_thread(const struct recording *recording, int32_t tid, uint64_t moment,
                           struct thread_id *thread)
{
    struct task_view view = machine_task(recording->machine, -1, tid, moment);
    if (view.comm)
        *thread = recording_thread(recording, view.pid, tid, view.comm);
    return view.comm;
}

struct interval recording_times(const struct recording *recording)
{
    const struct tally *tally = recording->tally;
    const struct recording_info *info = &recording->info;
    if (!recording->finished)
        return (struct interval){info->first_time, info->last_time + (info->last_time != 0)};
    return (struct interval){MIN(tally->first_time - 1, tally->first_wait - 1) + 1,
                             tally->last_time + 1};
}

struct error *recordings_for_each(struct recording_set set, recording_user *use, void *context)
{
    vector_for_each (path, set.paths) {
        CLEANUP(recording_destroyp) struct recording *recording = NULL;
        TRY(recording_open(set.catalog, *path, set.force, &recording));
        if (set.prepare)
            set.prepare(&recording->info);
        if (set.narrow)
            TRY(set.narrow(set.narrowing, recording, *path));
        struct error *error = use(context, recording);
        progress_erase(&set.catalog->progress);
        TRY(error);
    }
    return NULL;
}
