#include "tui/screens/annotation_screen.h"

#include "base/file.h"
#include "tui/figures.h"

#define MNEMONIC_WIDTH 7

enum {
    SHARE,
    SAMPLES,
    ADDRESS,
    CODE
};

enum {
    ROW_INSTRUCTION,
    ROW_SOURCE,   /* the line of the instructions that follow; the item is the first of those */
    ROW_HOT_LINE, /* a line with all of its instructions under it */
};

struct annotation_screen {
    struct screen screen;
    struct annotation annotation;
    bool hides_source, by_line, of_event;
};

static struct annotation_screen *self_of(void *screen)
{
    return screen;
}

static void load(struct outline *outline)
{
    outline_add_column(outline, (struct column){SHARE, "Percent"});
    outline_add_column(outline, (struct column){SAMPLES, "Samples"});
    outline_add_column(outline, (struct column){ADDRESS, "Address", .expendable = 1});
    outline_add_column(outline, (struct column){CODE, "Code", COLUMN_TREE});
}

static void children(struct outline *outline, struct row *parent, row_list *rows)
{
    struct annotation_screen *self = self_of(outline);
    if (self->by_line && !parent->parent) {
        vector_for_each (line, &self->annotation.lines)
            vector_push(rows, (struct row){rows->count, ROW_HOT_LINE, *line,
                                           .expandable = self->annotation.instructions.count});
        return;
    }
    const struct annotated_line *previous = NULL;
    vector_for_each (instruction, &self->annotation.instructions) {
        if (parent->parent && instruction->line != parent->item)
            continue;
        if (!self->by_line && !self->hides_source && instruction->line &&
            instruction->line != previous)
            vector_push(rows, (struct row){~instruction->address, ROW_SOURCE, instruction});
        previous = instruction->line;
        vector_push(rows, (struct row){instruction->address, ROW_INSTRUCTION, instruction});
    }
}

static void print_line(const struct annotated_line *line, struct output *text)
{
    output_printf(text, "%s:%u", path_base_name(line->file), line->number);
    if (line->inlined)
        output_printf(text, " (%s)", line->inlined);
    output_repeat(text, ' ', 2);
    for (const char *at = line->text ? line->text + strspn(line->text, " \t") : ""; *at; at++)
        output_char(text, *at == '\t' ? ' ' : *at);
}

static void print_instruction(const struct annotated_instruction *instruction, struct output *text)
{
    output_printf(text, "%s %-*s %s",
                  instruction->is_jumped_to ? terminal_glyph(GLYPH_ONWARD) : " ", MNEMONIC_WIDTH,
                  instruction->mnemonic, instruction->operands);
    if (instruction->target_name)
        output_printf(text, " <%s>", instruction->target_name);
}

static void cell(struct outline *outline, const struct row *row, int column, struct cell *cell)
{
    const struct annotation_screen *self = self_of(outline);
    const struct annotation *annotation = &self->annotation;
    const struct annotated_instruction *instruction = row->item;
    const struct annotated_line *line = row->kind == ROW_HOT_LINE ? row->item : instruction->line;
    struct amount amount = row->kind == ROW_HOT_LINE ? line->amount
                           : row->kind == ROW_SOURCE ? (struct amount){0}
                                                     : instruction->amount;
    if (column == CODE && row->kind == ROW_INSTRUCTION) {
        print_instruction(instruction, &cell->text);
    } else if (column == CODE) {
        print_line(line, &cell->text);
        cell->style = row->kind == ROW_SOURCE ? STYLE_KEY : STYLE_PLAIN;
    } else if (column == ADDRESS && row->kind != ROW_HOT_LINE) {
        if (row->kind == ROW_INSTRUCTION)
            output_hex(&cell->text, instruction->address, 0);
        cell->order = -(double)(instruction - annotation->instructions.items);
        cell->style = STYLE_FAINT;
    } else if (column == SHARE && amount.count) {
        cell_share(cell, amount.weight,
                   (self->of_event ? annotation->whole : annotation->amount).weight);
    } else if (column == SAMPLES && amount.count) {
        cell_count(cell, amount.count);
    }
}

static void describe(struct screen *screen, struct output *subject, struct output *manner)
{
    const struct annotation_screen *self = self_of(screen);
    const struct annotation *annotation = &self->annotation;
    phrase_add(subject, "%s", annotation->function);
    phrase_add(subject, "%s", annotation->object);
    phrase_add(manner, "%" PRIu64 " sample%s of %s", annotation->amount.count,
               plural(annotation->amount.count), annotation->event);
    phrase_add(manner, "shares of the %s", self->of_event ? "event" : "function");
    if (annotation->notes.list.count)
        phrase_add(manner, "incomplete (n)");
}

static void go_to(struct outline *outline, struct row *row)
{
    outline->cursor = row;
    outline->line = terminal_height() / 2;
}

/* Whether `a` comes before `b` among the rows with samples, the hottest first. */
static bool is_hotter(const struct row *a, const struct row *b)
{
    return a->weight != b->weight ? a->weight > b->weight : a < b;
}

static void go_to_hot(struct screen *screen, int key)
{
    struct outline *outline = &screen->outline;
    struct row *rows = outline->root.children, *end = rows + outline->root.child_count,
               *best = NULL;
    if (!outline->cursor)
        return;
    for (struct row *row = rows; row < end; row++)
        row->weight = (uint64_t)outline_cell(outline, row, SHARE)->order;
    const struct row *from = row_ancestor(outline->cursor, 1);
    bool back = key == PRESS_BACK_TAB;
    for (struct row *row = rows; row < end; row++) {
        bool fits = key == 'H' || (row != from && is_hotter(row, from) == back);
        if (row->weight && fits && (!best || is_hotter(row, best) != back))
            best = row;
    }
    if (best)
        go_to(outline, best);
    else if (key != 'H')
        go_to_hot(screen, 'H');
}

static void follow(struct screen *screen, UNUSED int key)
{
    struct outline *outline = &screen->outline;
    struct row *cursor = outline->cursor;
    if (cursor && cursor->expandable)
        outline_fold(outline, cursor, !outline_is_open(outline, cursor), false);
    if (!cursor || cursor->kind != ROW_INSTRUCTION)
        return;
    const struct annotated_instruction *jump = cursor->item;
    for (size_t i = 0; jump->target_kind && i < cursor->parent->child_count; i++) {
        struct row *row = &cursor->parent->children[i];
        if (row->kind == ROW_INSTRUCTION &&
            ((const struct annotated_instruction *)row->item)->address == jump->target) {
            go_to(outline, row);
            return;
        }
    }
    browser_say(screen->browser, "This is no jump to a row of this list");
}

static void toggle(struct screen *screen, int key)
{
    struct annotation_screen *self = self_of(screen);
    if (key != 'p' && !self->annotation.lines.count) {
        browser_say(screen->browser, "This function has no source lines; build it with -g");
        return;
    }
    if (key != 'p' && !self->annotation.instructions.count) {
        browser_say(screen->browser, "This function has source lines, but no machine code");
        return;
    }
    outline_unload(&screen->outline);
    *(key == 's' ? &self->hides_source : key == 'p' ? &self->of_event : &self->by_line) ^= true;
    if (key == 'g')
        outline_restart(&screen->outline);
}

static void show_notes(struct screen *screen, UNUSED int key)
{
    browser_show_warnings(screen->browser, "Notes", &self_of(screen)->annotation.notes);
}

static const struct binding bindings[] = {
    {{'H'}, "H", "Go to the hottest row", go_to_hot, "hottest"},
    {{PRESS_TAB, PRESS_BACK_TAB},
     "Tab Shift-Tab",
     "Go to the next hottest, or back",
     go_to_hot,
     "next"},
    {{PRESS_ENTER}, "Enter", "Follow a jump, or open a line", follow, "follow"},
    {{'s'}, "s", "Hide or show the source", toggle, "source"},
    {{'g'}, "g", "Group by source line, or stop", toggle, "by line"},
    {{'p'}, "p", "Give shares of the event, or of the function", toggle},
    {{'n'}, "n", "Say what the annotation lacks, and why", show_notes},
    {{0}},
};

static const struct screen_kind annotation_kind = {
    .source = {load, children, cell, .filtered_depth = 1},
    .bindings = bindings,
    .describe = describe,
};

void annotation_browse(struct browser *browser, const struct hot_spots *spots,
                       struct frame_id frame)
{
    struct annotation_screen self = {
        .screen.outline = {&annotation_kind.source, .sort_column = UNSORTED}};
    annotation_build(&self.annotation, spots, frame, NULL);
    self.by_line = !self.annotation.instructions.count;
    if (self.annotation.notes.list.count)
        browser_say(browser, "%s", self.annotation.notes.list.items[0].message);
    outline_load(&self.screen.outline);
    go_to_hot(&self.screen, 'H');
    browser_run(browser, &self.screen, &annotation_kind);
    annotation_deinit(&self.annotation);
}
