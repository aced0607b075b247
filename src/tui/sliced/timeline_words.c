/* Puts a cell of a lane into words. */
#include "text/amount.h"
#include "tui/sliced/timeline_parts.h"

void print_moment(struct output *text, uint64_t time)
{
    output_printf(text, "%.3f ms", (double)time / NS_PER_MS);
}

static const struct catalog *catalog_of(const struct sliced_view *view)
{
    return view->slices.recording->catalog;
}

/* Leaf first. */
static frame_list spell(const struct sliced_view *view, uint32_t stack, bool of_waker)
{
    frame_list frames = {0};
    if (stack != NO_INDEX)
        frame_table_spell(
            &view->frames,
            (of_waker ? waker_part : catalog_stack)(catalog_of(view), (struct stack_id){stack}), 0,
            &frames);
    return frames;
}

/* The innermost function of the program itself, or else the innermost outside the kernel. */
static const char *place_of(const struct sliced_view *view, const struct grid_cell *cell)
{
    AUTO_VECTOR frame_list frames = spell(view, cell->key.stack, false);
    const char *in_library = NULL;
    vector_for_each (index, &frames) {
        const struct named_frame *frame = &view->frames.frames.items[*index];
        if (frame->level != '.' || frame->unknown || *frame->name == '[' ||
            strstr(frame->name, "+0x"))
            continue;
        if (!strstr(frame->object, ".so"))
            return frame->name;
        in_library = in_library ?: frame->name;
    }
    return in_library;
}

static void print_waker(const struct sliced_view *view, const struct cell_key *key,
                        struct output *text)
{
    static const char *const others[] = {[WOKEN_BY_UNKNOWN] = "something that was not recorded",
                                         [WOKEN_BY_TIMER] = "a timer",
                                         [WOKEN_BY_INTERRUPT] = "an interrupt"};
    if (key->woken_by != WOKEN_BY_THREAD) {
        output_printf(text, "woken by %s", others[key->woken_by]);
        return;
    }
    const struct thread *thread = catalog_thread(catalog_of(view), (struct thread_id){key->waker});
    output_printf(text, "woken by %s %d", catalog_name(catalog_of(view), thread->comm),
                  thread->tid);
}

void describe_cell(const struct sliced_view *view, const struct grid_cell *cell,
                   struct output *text)
{
    static const char *const states[] = {[CELL_RUNNING] = "Running",
                                         [CELL_RUNNABLE] = "Runnable",
                                         [CELL_BLOCKED] = "Off-CPU",
                                         [CELL_LOST] = "Lost",
                                         [CELL_SAMPLED] = "Running"};
    const struct cell_key *key = &cell->key;
    bool is_span = cell_has_name(key);
    output_printf(text, "%s for ",
                  is_span ? catalog_name(catalog_of(view), key->name) : states[key->state]);
    print_duration(text, (double)cell->weight, AMOUNT_ALIGNED, 0);
    if (cell->count > 1)
        output_printf(text, " over %" PRIu64 " times", cell->count);
    const char *place = place_of(view, cell);
    if (place)
        output_printf(text, " in %s", place);
    if (key->kind == CELL_OPEN_SPANS)
        output_string(text, ", and it never ended");
    if (is_span || key->state != CELL_BLOCKED)
        return;
    output_string(text, ", ");
    print_waker(view, key, text);
}

static void print_frames(const struct sliced_view *view, uint32_t stack, bool of_waker,
                         struct output *text)
{
    AUTO_VECTOR frame_list frames = spell(view, stack, of_waker);
    vector_for_each (index, &frames) {
        const struct named_frame *frame = &view->frames.frames.items[*index];
        output_printf(text, "    %s%s  %s\n", frame->name, frame->inlined ? " (inlined)" : "",
                      frame->object);
    }
    if (!frames.count)
        output_string(text, "    No stack was recorded.\n");
}

void describe_stacks(const struct sliced_view *view, const struct grid_cell *cell,
                     struct output *text)
{
    describe_cell(view, cell, text);
    output_char(text, '\n');
    print_frames(view, cell->key.stack, false, text);
    if (!cell->key.woken_by)
        return;
    output_char(text, '\n');
    print_waker(view, &cell->key, text);
    output_char(text, '\n');
    print_frames(view, cell->key.waker_stack, true, text);
}
