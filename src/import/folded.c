/* Folded stacks: a line for each stack, with its frames from the root down between semicolons, a
 * blank and a count. Every word is a frame, because nothing says whether the first is a command. */
#include "base/interner.h"
#include "base/parse.h"
#include "import/input.h"
#include "import/line_reader.h"
#include "perfdata/encode.h"

#define EVENT_NAME "samples"
#define DIGITS "0123456789"
/* What one record holds. */
#define MOST_FRAMES 8000
#define LARGEST_COUNT (UINT64_C(1) << 52)
#define RECORDS_AT_A_TIME ((size_t)128 << 10)

static const struct perf_event_attr attr = {
    .type = PERF_TYPE_RAW,
    .sample_period = 1,
    .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_WEIGHT,
};

struct folded {
    struct line_reader lines;
    struct interner names;
    bool is_described;
    uint64_t stacks, stacks_with_two_counts;
    uint64_t chain[1 + MOST_FRAMES];
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* The number that ends a line after a blank, whole or not; or NULL. */
static char *last_number(char *line)
{
    char *text = line + strlen(line);
    while (text > line && !is_blank(text[-1]))
        text--;
    return text > line && strspn(text, DIGITS) && !text[strspn(text, DIGITS ".")] ? text : NULL;
}

/* Cuts the count off the line. It may have a fraction of zero, as some tools print. */
static bool split_count(char *line, uint64_t *count)
{
    char *text = last_number(line), *fraction;
    if (!text)
        return false;
    *count = strtoull(text, &fraction, 10);
    fraction += *fraction == '.';
    if (fraction[strspn(fraction, "0")])
        return false;
    while (text > line && is_blank(text[-1]))
        text--;
    *text = '\0';
    return true;
}

static bool is_stack(char *line, bool is_cut)
{
    return (is_cut ? strchr(line, ';') : last_number(line)) != NULL;
}

static bool recognise(struct bytes head)
{
    return head_is_made_of(head, is_stack);
}

static void describe(struct output *records)
{
    const uint64_t index = 0, id = 1;
    encode_event(records, index, &attr, EVENT_NAME, &id, 1);
    encode_extension(records, EXTENSION_COUNTED_EVENT, &index, sizeof index);
    encode_extension(records, EXTENSION_FLAGGED_EVENT, &index, sizeof index);
    encode_stack_fault(records, STACK_IMPORT_LIMIT,
                       "only the innermost 8,000 frames of a line are read");
    record_end(records, record_begin(records, RECORD_FINISHED_ROUND, 0));
}

/* 0 past the limit on names. */
static uint64_t address_of(struct folded *folded, const char *name, size_t length,
                           struct output *records)
{
    uint32_t known = folded->names.count, number;
    if (known == MOST_NAMED_FRAMES)
        return interner_find(&folded->names, name, length, &number) ? named_frame_address(number)
                                                                    : 0;
    number = interner_add(&folded->names, name, length);
    if (number == known)
        encode_named_frame(
            records, number,
            &(struct frame_name){.function = interner_string(&folded->names, number)});
    return named_frame_address(number);
}

/* Why the line cannot be used, or NULL. */
static const char *convert_line(struct folded *folded, char *line, struct output *records)
{
    uint64_t count;
    if (!split_count(line, &count))
        return *line == '#' ? NULL : "it does not end in a blank and a whole number";
    if (count >= LARGEST_COUNT)
        return "its count is above the limit of 2^52";
    folded->stacks++;
    folded->stacks_with_two_counts += last_number(line) != NULL;
    size_t depth = 0;
    const char *end = line + strlen(line);
    for (; end && depth < MOST_FRAMES; depth++) {
        const char *semicolon = memrchr(line, ';', (size_t)(end - line));
        const char *name = semicolon ? semicolon + 1 : line;
        if (end - name > LONGEST_FUNCTION_NAME)
            return "a name is longer than the limit of 12,000 bytes";
        folded->chain[1 + depth] = address_of(folded, name, (size_t)(end - name), records);
        if (!folded->chain[1 + depth])
            return "there are more different names than the limit of 2^24";
        end = semicolon;
    }
    folded->chain[0] = PERF_CONTEXT_USER;
    encode_sample(
        records, &attr,
        &(struct made_up_sample){
            .misc = misc_with_fault(PERF_RECORD_MISC_USER, end ? STACK_IMPORT_LIMIT : STACK_WHOLE),
            .ip = folded->chain[1],
            .period = count,
            .count = count,
            .chain = {(const uint8_t *)folded->chain, 1 + depth}});
    return NULL;
}

/* A name may end in a number, but hardly every one does. */
static void warn_of_two_counts(const struct folded *folded)
{
    if (folded->stacks > 1 && folded->stacks_with_two_counts == folded->stacks)
        warnings_add(folded->lines.warnings, "two_counts",
                     "%s: every line ends in two numbers, as after difffolded.pl, and the first is "
                     "read as part of a name; give the two profiles to 'stint diff' instead",
                     folded->lines.name);
}

static void convert(void *context, struct output *records)
{
    struct folded *folded = context;
    if (!folded->is_described)
        describe(records);
    folded->is_described = true;
    for (char *line;
         records->size < RECORDS_AT_A_TIME && (line = line_reader_next(&folded->lines));) {
        const char *problem = convert_line(folded, line, records);
        if (problem)
            line_reader_refuse(&folded->lines, problem);
    }
    if (!records->size)
        warn_of_two_counts(folded);
}

static void destroy(void *context)
{
    struct folded *folded = context;
    line_reader_deinit(&folded->lines);
    interner_deinit(&folded->names);
    free(folded);
}

static struct error *open_input(struct perf_file *file, const struct input_request *request)
{
    struct folded *folded = NEW(struct folded);
    line_reader_init(&folded->lines, file, request->warnings);
    input_convert(file,
                  (struct converter){.context = folded, .convert = convert, .destroy = destroy});
    return NULL;
}

const struct input_kind folded_input = {.recognise = recognise, .open = open_input};
