#include "tui/screens/syscall_screen.h"

#include "tui/figures.h"

#define KEY_CALL "call"

enum {
    SHARE = FIGURE_END,
    UNFINISHED,
    BYTES_READ,
    BYTES_WRITTEN,
    RUNTIME,
    MAJOR_FAULTS,
    MINOR_FAULTS
};

/* A group's `item` is its sum and its `owner` is itself. A call's `item` is its row. */
enum {
    ROW_GROUP = 1,
    ROW_CALL,
    ROW_ERRNO
};

static struct syscall_screen *self_of(void *screen)
{
    return screen;
}

static void destroy_snapshot(struct snapshot *snapshot)
{
    syscall_summary_deinit(&((struct syscall_snapshot *)snapshot)->summary);
    free(snapshot);
}

struct syscall_snapshot *syscall_snapshot_create(struct syscall_summary *summary)
{
    struct syscall_snapshot *made = NEW(struct syscall_snapshot);
    *made = (struct syscall_snapshot){{1, destroy_snapshot}, *summary};
    *summary = (struct syscall_summary){.histograms = summary->histograms};
    return made;
}

static struct subject subject_of(enum summary_mode mode, const char *name, pid_t pid, pid_t tid)
{
    bool numbered = mode == SUMMARY_BY_THREAD || mode == SUMMARY_BY_PROCESS;
    return (struct subject){summary_mode_names[mode], name ?: "[unknown]",
                            mode == SUMMARY_BY_THREAD ? tid : pid, numbered};
}

static bool accepts_thread(const struct focus *focus, const struct traced_thread *thread)
{
    const char *const names[] = {[SUMMARY_BY_COMM] = thread->name,
                                 [SUMMARY_BY_CGROUP] = thread->cgroup,
                                 [SUMMARY_BY_FILE] = thread->file,
                                 [SUMMARY_BY_HOST] = thread->host,
                                 [SUMMARY_BY_PATH] = syscall_group_name(SUMMARY_BY_PATH, thread)};
    for (size_t mode = 0; focus->conditions.count && mode < ARRAY_SIZE(names); mode++) {
        if (!focus_accepts(focus, subject_of(mode, names[mode], thread->pid, thread->tid)))
            return false;
    }
    return true;
}

/* The report is of a summary that borrows just what is in focus. */
static void build_report(struct syscall_screen *self, const struct syscall_summary *summary)
{
    AUTO_VECTOR VECTOR(struct summary_cell) cells = {0};
    AUTO_FREE struct summary_thread *threads =
        xmemdup(summary->threads.items, summary->threads.count * sizeof *threads);
    for (size_t i = 0; i < summary->threads.count; i++) {
        if (!accepts_thread(&self->focus, &threads[i].thread))
            threads[i].usage = (struct thread_usage){0};
    }
    vector_for_each (cell, &summary->cells) {
        char buffer[SYSCALL_LABEL_SIZE];
        const char *name = syscall_label(cell->key.arch, cell->key.number, buffer);
        if (focus_accepts(&self->focus, (struct subject){KEY_CALL, name}) &&
            accepts_thread(&self->focus, &threads[cell->key.thread].thread))
            vector_push(&cells, *cell);
    }
    struct syscall_summary part = {.threads = {{threads, summary->threads.count}},
                                   .cells = {{cells.items, cells.count}}};
    syscall_report_build(&self->report, &part, &self->query);
}

static void load(struct outline *outline)
{
    struct syscall_screen *self = self_of(outline);
    build_report(self, self->snapshot ? &self->snapshot->summary : &(struct syscall_summary){0});
    size_t count = self->report.groups.count;
    self->sums = xcalloc(count + 1, sizeof *self->sums);
    for (size_t i = 0; i <= count; i++)
        self->sums[i] =
            syscall_group_sum(i < count ? &self->report.groups.items[i] : &self->report.total);

    outline_add_column(outline,
                       (struct column){FIGURE_NAME, "Name", COLUMN_TREE,
                                       .widest = self->query.mode == SUMMARY_BY_PATH ? 48 : 20});
    outline_add_column(outline, (struct column){SHARE, "Share", .expendable = 5});
    outline_add_figures(outline, "Calls", self->style.percentiles);
    if (self->sums[count].figures.unfinished)
        outline_add_column(outline, (struct column){UNFINISHED, "Unfinished", .expendable = 7});
    if (self->style.bytes) {
        outline_add_column(outline, (struct column){BYTES_READ, "Read", .expendable = 1});
        outline_add_column(outline, (struct column){BYTES_WRITTEN, "Written", .expendable = 1});
    }
    if (self->style.runtime)
        outline_add_column(outline, (struct column){RUNTIME, "CPU ms", .expendable = 1});
    if (self->style.major_faults)
        outline_add_column(outline, (struct column){MAJOR_FAULTS, "Majfaults", .expendable = 1});
    if (self->style.minor_faults)
        outline_add_column(outline, (struct column){MINOR_FAULTS, "Minfaults", .expendable = 1});
}

static void unload(struct outline *outline)
{
    struct syscall_screen *self = self_of(outline);
    for (size_t i = 0; i <= self->report.groups.count; i++)
        syscall_figures_deinit(&self->sums[i].figures);
    free(TAKE(self->sums));
    syscall_report_deinit(&self->report);
}

static void add_calls(const struct syscall_screen *self, const struct syscall_group *group,
                      row_list *rows)
{
    vector_for_each (call, &group->rows) {
        if (self->style.most_rows && rows->count == self->style.most_rows)
            break;
        vector_push(rows, (struct row){hash_bytes(call->name, strlen(call->name)), ROW_CALL, call,
                                       .expandable = call->figures.errnos.count,
                                       .starts_open = self->style.errnos});
    }
}

static void children(struct outline *outline, struct row *parent, row_list *rows)
{
    struct syscall_screen *self = self_of(outline);
    if (parent->kind == ROW_CALL) {
        vector_for_each (errors, &((struct syscall_row *)parent->item)->figures.errnos)
            vector_push(rows, (struct row){(uint64_t)errors->number, ROW_ERRNO, errors});
    } else if (parent->kind == ROW_GROUP || self->query.mode == SUMMARY_TOTAL) {
        add_calls(self, parent->owner ?: &self->report.total, rows);
    } else {
        /* The report has the busiest last. */
        for (size_t i = self->report.groups.count; i--;) {
            struct syscall_group *group = &self->report.groups.items[i];
            uint64_t identity = group->pid ? (uint64_t)group->pid << 32 | (uint32_t)group->tid
                                           : hash_bytes(group->name, strlen(group->name));
            vector_push(rows, (struct row){identity, ROW_GROUP, &self->sums[i], group,
                                           .expandable = group->rows.count, .starts_open = true});
        }
    }
}

static void errno_cell(const struct errno_count *errors, int column, struct cell *cell)
{
    const char *name = errno_name(errors->arch, errors->number);
    if (column == FIGURE_NAME && name)
        output_string(&cell->text, name);
    else if (column == FIGURE_NAME)
        output_printf(&cell->text, "E%d", errors->number);
    else if (column == FIGURE_ERRORS)
        cell_count(cell, errors->count);
}

static void cell(struct outline *outline, const struct row *row, int column, struct cell *cell)
{
    const struct syscall_row *call = row->item;
    const struct syscall_group *group = row->owner;
    if (row->kind == ROW_ERRNO) {
        errno_cell(row->item, column, cell);
    } else if (column == FIGURE_NAME) {
        output_string(&cell->text, call->name);
        if (group && group->pid)
            output_printf(&cell->text, " (%d)", group->tid ?: group->pid);
    } else if (column == SHARE) {
        cell_share(cell, call->figures.durations.total, self_of(outline)->report.total.time);
    } else if (column < FIGURE_END) {
        cell_figure(cell, &call->figures.durations, column);
    } else if (column == UNFINISHED) {
        cell_count(cell, call->figures.unfinished);
    } else if (column == BYTES_READ || column == BYTES_WRITTEN) {
        cell_count(cell,
                   column == BYTES_READ ? call->figures.bytes_read : call->figures.bytes_written);
    } else if (group && column == RUNTIME) {
        cell_milliseconds(cell, (double)group->usage.runtime);
    } else if (group) {
        cell_count(cell,
                   column == MAJOR_FAULTS ? group->usage.major_faults : group->usage.minor_faults);
    }
    if (group && cell->style == STYLE_PLAIN)
        cell->style = STYLE_STRONG;
}

static void describe(struct screen *screen, struct output *subject, struct output *manner)
{
    const struct syscall_screen *self = self_of(screen);
    const struct syscall_figures *total = &self->sums[self->report.groups.count].figures;
    phrase_add(subject, "%" PRIu64 " call%s", total->durations.count,
               plural(total->durations.count));
    phrase_add(subject, "%" PRIu64 " error%s", total->durations.errors,
               plural(total->durations.errors));
    focus_describe(&self->focus, manner);
    phrase_add(manner, "%s%s", self->query.mode == SUMMARY_TOTAL ? "in " : "by ",
               summary_mode_names[self->query.mode]);
    phrase_add(manner, "%zu thread%s", self->report.total.threads,
               plural(self->report.total.threads));
    if (total->unfinished)
        phrase_add(manner, "%" PRIu64 " unfinished", total->unfinished);
}

static void regroup(struct screen *screen, UNUSED int key)
{
    static const char *const texts[] = {"Thread", "Total", "Process", "Command",
                                        "Cgroup", "File",  "Host",    "Path"};
    struct syscall_screen *self = self_of(screen);
    const struct syscall_summary *summary = self->snapshot ? &self->snapshot->summary : NULL;
    struct traced_thread any = {0};
    if (summary && summary->threads.count)
        any = summary->threads.items[0].thread;
    AUTO_VECTOR item_list items = {0};
    int modes[ARRAY_SIZE(texts)];
    size_t current = 0;
    for (int mode = 0; mode < (int)ARRAY_SIZE(texts); mode++) {
        if (mode == SUMMARY_BY_PATH     ? !self->style.bytes
            : mode == SUMMARY_BY_CGROUP ? !any.cgroup
                                        : mode > SUMMARY_BY_CGROUP && !any.file)
            continue;
        current = mode == (int)self->query.mode ? items.count : current;
        modes[items.count] = mode;
        vector_push(&items, (struct list_item){.text = texts[mode]});
    }
    int chosen = browser_choose(screen->browser, "Group by", &items, current);
    if (chosen < 0)
        return;
    outline_restart(&screen->outline);
    self->query.mode = (enum summary_mode)modes[chosen];
}

static bool zoom_out(struct screen *screen)
{
    outline_unload(&screen->outline);
    return focus_zoom_out(&self_of(screen)->focus, NULL);
}

static void narrow(struct screen *screen, const struct row *row, bool hides)
{
    struct syscall_screen *self = self_of(screen);
    const struct syscall_group *group = row->owner;
    focus_add(&self->focus,
              group ? subject_of(self->query.mode, group->name, group->pid, group->tid)
                    : (struct subject){KEY_CALL, ((const struct syscall_row *)row->item)->name},
              hides);
    outline_unload(&screen->outline);
}

static void zoom(struct screen *screen, UNUSED int key)
{
    struct syscall_screen *self = self_of(screen);
    struct row *cursor = screen->outline.cursor;
    if (focus_zoom_out(&self->focus, summary_mode_names[self->query.mode]))
        outline_unload(&screen->outline);
    else if (cursor && self->query.mode != SUMMARY_TOTAL)
        narrow(screen, row_ancestor(cursor, 1), false);
    else if (!zoom_out(screen))
        browser_say(screen->browser, "This row is of no one thread; group by thread with g");
}

static void hide(struct screen *screen, int key)
{
    const struct row *row = screen->outline.cursor;
    if (key == 'X') {
        focus_unhide(&self_of(screen)->focus);
        outline_unload(&screen->outline);
    } else if (row) {
        narrow(screen, row->kind == ROW_ERRNO ? row->parent : row, true);
    }
}

static void adopt(struct screen *screen, struct snapshot *snapshot)
{
    snapshot_release((struct snapshot *)self_of(screen)->snapshot);
    self_of(screen)->snapshot = (struct syscall_snapshot *)snapshot;
}

static const struct binding bindings[] = {
    {{'g'}, "g", "Group by thread, process or command, or in total", regroup, "group"},
    {{'x'}, "x", "Hide the system call or the group, and take it out of the sums", hide, "hide"},
    {{'X'}, "X", "Bring back what is hidden", hide},
    {{'t'}, "t", "Zoom into the row's thread or other group, or out", zoom, "zoom"},
    {{0}},
};

const struct screen_kind syscall_kind = {
    .source = {load, children, cell, unload, .filtered_depth = 3},
    .bindings = bindings,
    .describe = describe,
    .zoom_out = zoom_out,
    .adopt = adopt,
    .follows_feed = true,
};

void syscall_screen_init(struct syscall_screen *screen, struct syscall_query query,
                         struct syscall_table_style style)
{
    *screen = (struct syscall_screen){{.outline.sort_column = (int)query.rows}, query, style};
}

void syscall_screen_deinit(struct syscall_screen *screen)
{
    snapshot_release((struct snapshot *)screen->snapshot);
    focus_deinit(&screen->focus);
}
