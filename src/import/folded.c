/* Folded stacks: a line for each stack, with its frames from the root down between semicolons, a
 * blank and a count. Every word is a frame, because nothing says whether the first is a command. */
#include "import/importer.h"
#include "import/line_reader.h"

#define LINES_TO_RECOGNISE 20

static const struct imported_event event = {
    .name = "samples",
    .lacks = LACKS_THREADS | LACKS_CPUS | LACKS_TIMES | LACKS_OBJECTS | LACKS_LINES | LACKS_PERIODS,
    .has_stacks = true,
    .is_counted = true,
};

struct folded {
    struct line_reader lines;
    struct importer *importer;
    uint64_t stacks, stacks_with_two_counts;
};

/* The number that ends a line after a blank, whole or not; or NULL. py-spy counts the samples that
 * have no frames on a line of just that blank and the number. */
static char *last_number(const struct line *line)
{
    char *text = line->text + line->length;
    while (text > line->text && (is_digit(text[-1]) || text[-1] == '.'))
        text--;
    bool follows_blank = text > line->text ? is_blank(text[-1]) : line->indent == 1;
    return follows_blank && is_digit(*text) ? text : NULL;
}

/* Cuts the count off the line. It may have a fraction of zero, as some tools print. */
static bool split_count(struct line *line, uint64_t *count)
{
    char *text = last_number(line), *fraction;
    if (!text)
        return false;
    *count = strtoull(text, &fraction, 10);
    fraction += *fraction == '.';
    if (fraction[strspn(fraction, "0")])
        return false;
    line->length = text_trim(text_between(line->text, text)).size;
    line->text[line->length] = '\0';
    return true;
}

static bool recognise(struct bytes bytes)
{
    CLEANUP(head_lines_deinit) struct head_lines head;
    head_lines_split(&head, bytes);
    size_t tried = 0, accepted = 0, stacks = 0;
    vector_for_each (line, &head.lines) {
        if (*line->text == '#' || tried == LINES_TO_RECOGNISE)
            continue;
        tried++;
        bool has_frames = strchr(line->text, ';');
        bool is_accepted = line->is_cut ? has_frames : last_number(line) != NULL;
        accepted += is_accepted;
        stacks += is_accepted && has_frames;
    }
    /* Any text has some lines that end in a number, so it takes more of those than of stacks. */
    return accepted > head.binary_lines &&
           (stacks ? 2 * accepted >= tried : 3 * accepted >= 2 * tried);
}

/* Why the line cannot be used, or NULL. */
static const char *convert_line(struct folded *folded, struct line *line)
{
    uint64_t count;
    if (!split_count(line, &count))
        return *line->text == '#' ? NULL : "it does not end in a blank and a whole number";
    if (count >= IMPORTED_VALUE_LIMIT)
        return "its count is above the limit of 2^52";
    folded->stacks++;
    folded->stacks_with_two_counts += last_number(line) != NULL;
    importer_begin_stack(folded->importer);
    for (const char *end = line->text + line->length; end;) {
        const char *semicolon = memrchr(line->text, ';', (size_t)(end - line->text));
        struct imported_frame frame = {text_between(semicolon ? semicolon + 1 : line->text, end)};
        const char *problem = importer_push_frame(folded->importer, &frame);
        if (problem)
            return problem;
        end = semicolon;
    }
    importer_add_sample(folded->importer,
                        &(struct imported_sample){.period = count, .count = count});
    return NULL;
}

/* One name may end in a number. If all do, that number is a second count. */
static void warn_of_two_counts(const struct folded *folded)
{
    if (folded->stacks > 1 && folded->stacks_with_two_counts == folded->stacks)
        warnings_add(folded->lines.warnings, "two_counts",
                     "%s: every line ends in two numbers, as after difffolded.pl, and the first is "
                     "read as part of a name; give the two profiles to 'stint diff' instead",
                     folded->lines.name);
}

static bool step(void *context)
{
    struct folded *folded = context;
    struct line line;
    if (!line_reader_next(&folded->lines, &line)) {
        line_reader_finish(&folded->lines);
        warn_of_two_counts(folded);
        return false;
    }
    const char *problem = convert_line(folded, &line);
    if (problem)
        line_reader_refuse(&folded->lines, line.number, problem);
    return true;
}

static void destroy(void *context)
{
    struct folded *folded = context;
    line_reader_deinit(&folded->lines);
    free(folded);
}

static struct error *open_input(struct perf_file *file, const struct input_request *request)
{
    struct folded *folded = NEW(struct folded);
    line_reader_init(&folded->lines, file, request->warnings);
    folded->importer = importer_start(
        file, (struct importer_source){.context = folded, .step = step, .destroy = destroy});
    importer_add_event(folded->importer, &event);
    return NULL;
}

const struct input_kind folded_input = {.recognise = recognise, .open = open_input};
