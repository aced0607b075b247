#include "import/script_layout.h"

#include "base/parse.h"

#define MOST_STARTS_TRIED 64
#define LONGEST_LINE_TRIED 4096

struct survey {
    VECTOR(const struct line *) starts; /* the lines that may start a sample */
    size_t lines, frames, frames_with_objects, sure_frames, sources;
    bool has_wide_blanks; /* within some line */
    bool has_padding;     /* before the addresses of its frames */
};

bool script_is_comment(const struct line *line)
{
    return *line->text == '#' && (!line->text[1] || is_blank(line->text[1]));
}

bool script_is_wrapping(const struct line *line)
{
    return after_prefix(line->text, "```") ||
           ((strstr(line->text, "$ ") || strstr(line->text, "# ")) &&
            (strstr(line->text, "perf script") || strstr(line->text, "stint script")));
}

static void note_frame(struct survey *survey, const struct script_frame *frame, bool is_exact)
{
    survey->frames += !frame->is_inlined;
    survey->frames_with_objects += frame->has_object && !frame->is_inlined;
    survey->sure_frames += is_exact || frame->has_object || frame->is_inlined;
}

/* A command may be called `dd` or `cc`, which are also addresses. */
static bool is_frame(const struct line *line, struct script_frame *frame)
{
    struct sample_start start;
    if (!script_parse_frame((struct text){line->text, line->length}, false, frame))
        return false;
    if (script_is_exact_frame(line))
        return true;
    if (script_parse_start(line, START_COMM | START_TIME, &start) ||
        script_parse_start(line, START_COMM | START_TID | START_EVENT, &start))
        return false;
    size_t digits = strcspn(line->text, " ");
    bool starts_sample =
        (!line->tabs && line->indent + digits == 17) || strstr(line->text + digits, "  ");
    return !starts_sample && (frame->has_object || frame->is_inlined || digits > 7);
}

static void sort_lines(const struct head_lines *head, struct survey *survey)
{
    bool follows_code = false;
    vector_for_each (line, &head->lines) {
        struct script_frame frame;
        struct script_source source;
        if (line->is_cut || script_is_comment(line) || script_is_wrapping(line) ||
            script_is_extra(line) || strstr(line->text, "PERF_RECORD_"))
            continue;
        if (follows_code && line->indent == 2 && script_parse_source(line, &source) &&
            !strstr(line->text, ": ")) {
            survey->sources++;
            continue;
        }
        follows_code = true;
        survey->has_padding |= script_is_exact_frame(line) && line->indent > 1;
        survey->has_wide_blanks |= strstr(line->text, "  ") != NULL;
        if (is_frame(line, &frame))
            note_frame(survey, &frame, script_is_exact_frame(line));
        else if (line->length < LONGEST_LINE_TRIED || strstr(line->text, ": "))
            vector_push(&survey->starts, line);
        survey->lines++;
    }
}

/* Some lines from all over the head, so that one thread's name does not decide. */
static long fit_of(const struct survey *survey, unsigned fields)
{
    size_t count = survey->starts.count, tried = MIN(count, MOST_STARTS_TRIED);
    long fit = 0;
    for (size_t i = 0; i < tried; i++) {
        struct sample_start start;
        if (script_parse_start(survey->starts.items[i * count / tried], fields, &start))
            fit += 4 + start.fit;
    }
    return fit;
}

static unsigned fittest_fields(const struct survey *survey, unsigned padded)
{
    unsigned best = 0;
    long best_fit = 0;
    for (unsigned fields = 0; fields < START_LAYOUTS; fields++) {
        long fit =
            fields & START_PID && !(fields & START_TID) ? 0 : fit_of(survey, fields | padded);
        if (fit > best_fit) {
            best = fields;
            best_fit = fit;
        }
    }
    return best;
}

/* What a layout makes of all the lines that may start a sample. */
struct reading {
    size_t starts, squeezed;
    size_t padded;     /* with blanks to spare, which shows that nothing has squeezed them */
    size_t steps_back; /* in time */
    uint64_t least_time;
    size_t traces_left; /* lines with the fields of a tracepoint that it does not explain */
};

/* The first line may be the end of one, so it has no say. */
static struct reading read_starts(const struct survey *survey, unsigned fields)
{
    struct reading reading = {.least_time = UINT64_MAX};
    uint64_t time = 0;
    for (size_t i = survey->starts.count > 1; i < survey->starts.count; i++) {
        const struct line *line = survey->starts.items[i];
        struct sample_start start;
        if (!script_parse_start(line, fields, &start)) {
            reading.traces_left += script_looks_like_trace((struct text){line->text, line->length});
            continue;
        }
        reading.starts++;
        reading.squeezed += start.is_squeezed;
        reading.padded += !strchr(line->text, '\t') && strstr(line->text, "  ");
        reading.steps_back += start.time < time;
        time = start.time;
        reading.least_time = MIN(reading.least_time, time);
    }
    return reading;
}

/* Without padding, a number is the end of some commands' names if other lines do without it. */
static unsigned without_numbers_of_names(const struct survey *survey, unsigned fields)
{
    static const unsigned numbers[] = {START_PERIOD, START_TID};
    if (!(fields & START_COMM) || !(fields & START_DISTINCT) || fields & START_PID)
        return fields;
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        unsigned fewer = fields & ~numbers[i];
        if (fewer != fields &&
            read_starts(survey, fewer).starts > read_starts(survey, fields).starts)
            fields = fewer;
    }
    return fields;
}

static unsigned best_fields(const struct survey *survey)
{
    unsigned fields = fittest_fields(survey, 0);
    struct reading reading = read_starts(survey, fields);
    /* Before a time, a number is most likely the thread, unless those lines themselves say no. */
    bool is_distinct = fields & START_DISTINCT;
    bool is_padded = reading.padded || (!(fields & START_TIME) && survey->has_padding) ||
                     (!is_distinct && survey->has_wide_blanks);
    if (!is_padded || 2 * reading.squeezed > reading.starts)
        return without_numbers_of_names(survey, fields);
    unsigned padded = fields;
    if (!is_distinct || fit_of(survey, fields | START_PADDED) < fit_of(survey, fields))
        padded = fittest_fields(survey, START_PADDED);
    padded |= padded & (START_TID | START_PERIOD) ? START_PADDED : 0;
    return is_distinct && read_starts(survey, padded).starts < reading.starts ? fields : padded;
}

static bool looks_folded(const struct line *line)
{
    return strchr(line->text, ';') && is_digit(line->text[line->length - 1]);
}

bool script_layout_find(struct bytes bytes, struct script_layout *layout)
{
    CLEANUP(head_lines_deinit) struct head_lines head;
    head_lines_split(&head, bytes);
    struct survey survey = {0};
    sort_lines(&head, &survey);
    *layout = (struct script_layout){.fields = best_fields(&survey),
                                     .has_chains = survey.frames > 0,
                                     .has_sources = survey.sources > 0};
    size_t sure = survey.sure_frames, with_cpus = 0;
    vector_for_each (line, &survey.starts) {
        struct sample_start start;
        struct script_frame frame;
        if (!script_parse_start(*line, layout->fields, &start))
            continue;
        sure += start.is_sure && (start.fields & START_TIME || !looks_folded(*line));
        with_cpus += !!(start.fields & START_CPU);
        if (start.code.size && script_parse_frame(start.code, false, &frame) && !layout->has_chains)
            note_frame(&survey, &frame, true);
    }
    struct reading reading = read_starts(&survey, layout->fields);
    /* perf sorts its samples, so times that keep going back are not of a clock. */
    layout->has_deltas = reading.steps_back > 1 && 8 * reading.steps_back > reading.starts &&
                         reading.least_time < NS_PER_SECOND;
    layout->is_ambiguous =
        !(layout->fields & START_DISTINCT) && reading.traces_left > reading.starts;
    vector_deinit(&survey.starts);
    layout->fields |= with_cpus ? START_CPU : 0;
    layout->has_code = survey.frames > 0;
    layout->has_objects = 2 * survey.frames_with_objects > survey.frames;
    return sure > head.binary_lines && 3 * sure >= survey.lines;
}
