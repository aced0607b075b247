#include "analysis/syscalls/syscall_summary.h"

void syscall_figures_add_errno(struct syscall_figures *figures, struct errno_count errors)
{
    /* An errno without a name is the same on any architecture, as are most with one. */
    vector_for_each (known, &figures->errnos) {
        if (known->number == errors.number &&
            (known->arch == errors.arch ||
             errno_name(known->arch, known->number) == errno_name(errors.arch, errors.number))) {
            known->count += errors.count;
            return;
        }
    }
    vector_push(&figures->errnos, errors);
}

void syscall_figures_merge(struct syscall_figures *into, const struct syscall_figures *from)
{
    statistics_merge(&into->durations, &from->durations);
    into->unfinished += from->unfinished;
    into->events += from->events;
    into->bytes_read += from->bytes_read;
    into->bytes_written += from->bytes_written;
    vector_for_each (errors, &from->errnos)
        syscall_figures_add_errno(into, *errors);
}

void syscall_figures_deinit(struct syscall_figures *figures)
{
    statistics_deinit(&figures->durations);
    vector_deinit(&figures->errnos);
}

static const char *keep(struct syscall_summary *summary, const char *text)
{
    return text ? interner_string(&summary->strings, interner_add_string(&summary->strings, text))
                : NULL;
}

static void update(struct syscall_summary *summary, const char **kept, const char *text)
{
    if (text && (!*kept || strcmp(*kept, text) != 0))
        *kept = keep(summary, text);
}

uint32_t syscall_summary_thread(struct syscall_summary *summary, const struct traced_thread *thread)
{
    __typeof__(summary->threads.items->key) key = {thread->identity, keep(summary, thread->cgroup),
                                                   keep(summary, thread->path)};
    struct summary_thread *entry = table_get(&summary->threads, &key);
    struct traced_thread *kept = &entry->thread;
    kept->identity = thread->identity;
    kept->pid = thread->pid;
    kept->tid = thread->tid;
    kept->cgroup = key.cgroup;
    kept->path = key.path;
    update(summary, &kept->name, thread->name);
    update(summary, &kept->process_name, thread->process_name);
    update(summary, &kept->file, thread->file);
    update(summary, &kept->host, thread->host);
    return (uint32_t)(entry - summary->threads.items);
}

uint32_t syscall_summary_cell(struct syscall_summary *summary, uint32_t thread, enum arch arch,
                              int64_t number)
{
    __typeof__(summary->cells.items->key) key = {thread, (uint16_t)arch, false, number};
    const struct summary_cell *cell = table_get(&summary->cells, &key);
    return (uint32_t)(cell - summary->cells.items);
}

static struct syscall_figures *figures_of(struct syscall_summary *summary, uint32_t thread,
                                          enum arch arch, bool is_echo, int64_t number)
{
    __typeof__(summary->cells.items->key) key = {thread, (uint16_t)arch, is_echo, number};
    return &table_get(&summary->cells, &key)->figures;
}

/* An echo is the other end of a transfer, so it goes the other way. */
static void add_bytes(struct syscall_figures *figures, const struct syscall_tally *tally)
{
    bool reads = syscall_find(tally->arch, tally->number)->arguments->flow == FLOW_SOURCE;
    *(reads != tally->is_echo ? &figures->bytes_read : &figures->bytes_written) += tally->bytes;
}

void syscall_summary_add(struct syscall_summary *summary, uint32_t thread,
                         const struct syscall_tally *tally)
{
    struct syscall_figures *figures =
        figures_of(summary, thread, tally->arch, tally->is_echo, tally->number);
    uint64_t calls = tally->durations.count;
    statistics_merge(&figures->durations, &tally->durations);
    figures->unfinished += tally->unfinished;
    figures->events += tally->events;
    if (tally->bytes)
        add_bytes(figures, tally);
    if (calls && summary->histograms)
        statistics_add_bucket(&figures->durations, tally->bucket, calls);
    if (calls && tally->error)
        syscall_figures_add_errno(figures, (struct errno_count){tally->arch, tally->error, calls});
}

void syscall_summary_add_usage(struct syscall_summary *summary, uint32_t thread,
                               const struct thread_usage *usage)
{
    thread_usage_add(&summary->threads.items[thread].usage, usage);
}

uint32_t syscall_summary_merge_thread(struct syscall_summary *into,
                                      const struct summary_thread *thread)
{
    uint32_t place = syscall_summary_thread(into, &thread->thread);
    struct summary_thread *entry = &into->threads.items[place];
    thread_usage_add(&entry->usage, &thread->usage);
    entry->folded.in_group += thread->folded.in_group;
    entry->folded.in_total += thread->folded.in_total;
    return place;
}

void syscall_summary_merge_cells(struct syscall_summary *into, const struct syscall_summary *from,
                                 const uint32_t *places)
{
    vector_for_each (cell, &from->cells) {
        syscall_figures_merge(figures_of(into, places[cell->key.thread], cell->key.arch,
                                         cell->key.is_echo, cell->key.number),
                              &cell->figures);
    }
}

void syscall_summary_merge(struct syscall_summary *into, const struct syscall_summary *from)
{
    AUTO_FREE uint32_t *places = xcalloc(from->threads.count + 1, sizeof *places);
    for (size_t i = 0; i < from->threads.count; i++)
        places[i] = syscall_summary_merge_thread(into, &from->threads.items[i]);
    syscall_summary_merge_cells(into, from, places);
}

bool *syscall_summary_active_threads(const struct syscall_summary *summary)
{
    bool *active = xcalloc(summary->threads.count + 1, sizeof *active);
    for (size_t i = 0; i < summary->threads.count; i++) {
        const struct thread_usage *usage = &summary->threads.items[i].usage;
        active[i] = usage->runtime || usage->major_faults || usage->minor_faults;
    }
    vector_for_each (cell, &summary->cells)
        active[cell->key.thread] = true;
    return active;
}

void syscall_summary_deinit(struct syscall_summary *summary)
{
    vector_for_each (cell, &summary->cells)
        syscall_figures_deinit(&cell->figures);
    table_deinit(&summary->cells);
    table_deinit(&summary->threads);
    interner_deinit(&summary->strings);
    *summary = (struct syscall_summary){.histograms = summary->histograms};
}
