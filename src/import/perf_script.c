/* The text of `perf script`, with any fields: a line starts each sample, and its frames follow. */
#include "base/parse.h"
#include "import/script_header.h"
#include "import/script_layout.h"
#include "import/script_stack.h"

#define LONGEST_EVENT_NAME 1000
#define RECORD_PREFIX "PERF_RECORD_"

enum place {
    BETWEEN_SAMPLES,
    IN_SAMPLE,
    IN_CHAIN,
    IN_REFUSED, /* frames belong to a line that has been named already */
};

struct script {
    struct line_reader lines;
    struct importer *importer;
    struct script_layout layout;
    stated_events stated;
    struct interner event_names;
    VECTOR(uint64_t) usual_periods; /* by event; 0 until it has a sample */
    uint64_t lost;

    enum place place;
    struct imported_sample sample;
    bool has_period;
    uint64_t frame_line; /* the number of the latest frame's line */
    struct output comm, event;
    struct script_stack stack;
};

static unsigned lacks_of(const struct script *script)
{
    const struct script_layout *layout = &script->layout;
    bool has_code = layout->has_code || script->stack.depth;
    return (layout->fields & START_COMM ? 0 : LACKS_COMMS) |
           (layout->fields & START_PID ? 0 : LACKS_PIDS) |
           (layout->fields & START_TID ? 0 : LACKS_TIDS) |
           (layout->fields & START_CPU ? 0 : LACKS_CPUS) |
           (layout->fields & START_TIME && !layout->has_deltas ? 0 : LACKS_TIMES) |
           (has_code ? 0 : LACKS_SYMBOLS) | (layout->has_objects ? 0 : LACKS_OBJECTS) |
           (layout->has_sources ? 0 : LACKS_LINES);
}

/* As far as the present sample tells. */
static struct imported_event describe_event(const struct script *script, const char *name)
{
    bool has_periods = script->has_period || stated_period(&script->stated, name);
    return (struct imported_event){
        .name = name,
        .lacks = lacks_of(script) |
                 (has_periods || script_is_tracepoint(text_of(name)) ? 0 : LACKS_PERIODS),
        .counts_time = has_periods && event_name_is_clock(name),
        .has_stacks = script->layout.has_chains || script->place == IN_CHAIN};
}

/* False past the limit. */
static bool add_event(struct script *script, const struct imported_event *event, uint32_t *index)
{
    if (interner_find(&script->event_names, event->name, strlen(event->name), index))
        return true;
    if (script->event_names.count == MOST_IMPORTED_EVENTS)
        return false;
    *index = interner_add_string(&script->event_names, event->name);
    importer_add_event(script->importer, event);
    vector_push(&script->usual_periods, 0);
    return true;
}

/* The first event is the default, so they get the order that they have in the header. */
static void add_events_stated_before(struct script *script, const char *name)
{
    const struct stated_event *own = stated_event_find(&script->stated, name);
    for (const struct stated_event *each = script->stated.items; own && each < own; each++) {
        struct imported_event event = describe_event(script, each->name);
        event.has_stacks |= each->has_chains && !own->has_chains;
        add_event(script, &event, &(uint32_t){0});
    }
}

/* False past the limit. */
static bool find_event(struct script *script, uint32_t *index)
{
    const char *name = script->event.size          ? output_as_string(&script->event)
                       : script->stated.count == 1 ? script->stated.items[0].name
                                                   : "samples";
    bool is_known = interner_find(&script->event_names, name, strlen(name), index);
    if (is_known && script->usual_periods.items[*index])
        return true;
    struct imported_event event = describe_event(script, name);
    if (is_known)
        importer_set_lacks(script->importer, *index, event.lacks);
    else if (script->event_names.count < MOST_IMPORTED_EVENTS)
        add_events_stated_before(script, name);
    if (!add_event(script, &event, index))
        return false;
    script->usual_periods.items[*index] = stated_period(&script->stated, name) ?: 1;
    return true;
}

static void end_sample(struct script *script)
{
    if (script->place == IN_SAMPLE || script->place == IN_CHAIN) {
        struct imported_sample *sample = &script->sample;
        const char *problem = script_stack_flush(&script->stack);
        if (problem)
            importer_truncate_stack(script->importer);
        if (find_event(script, &sample->event)) {
            sample->comm = (struct text){script->comm.data, script->comm.size};
            if (!script->has_period)
                sample->period = script->usual_periods.items[sample->event];
            importer_add_sample(script->importer, sample);
        } else {
            problem = "there are more events than the limit of 4,096";
        }
        if (problem)
            line_reader_refuse(&script->lines, script->frame_line, problem);
    }
    if (script->lost && script->event_names.count) {
        importer_add_loss(script->importer, script->lost, script->sample.time);
        script->lost = 0;
    }
    script->place = BETWEEN_SAMPLES;
}

/* The frames that follow may be of this sample or of another, so they are left out too. */
static void refuse(struct script *script, uint64_t number, bool breaks_chain, const char *reason)
{
    line_reader_refuse(&script->lines, number, reason);
    if (breaks_chain) {
        script_stack_flush(&script->stack);
        importer_truncate_stack(script->importer);
    }
    end_sample(script);
    script->place = IN_REFUSED;
}

static void add_frame(struct script *script, const struct line *line,
                      const struct script_frame *frame)
{
    const char *problem = script_stack_add(&script->stack, frame);
    if (problem) {
        importer_truncate_stack(script->importer);
        refuse(script, script->frame_line, true, problem);
    }
    script->frame_line = line->number;
}

/* Fields that we do not know may follow the object. */
static bool parse_own_frame(struct script *script, struct text code, struct script_frame *frame)
{
    struct script_layout *layout = &script->layout;
    if (!script_parse_frame(code, layout->has_objects, frame))
        return false;
    layout->has_objects |= !layout->has_code && frame->has_object;
    if (frame->has_object || !layout->has_objects)
        return true;
    const char *object = strstr(code.data, " (/") ?: strstr(code.data, " ([");
    const char *end = object ? strchr(object, ')') : NULL;
    return end && script_parse_frame(text_between(code.data, end + 1), true, frame);
}

static void begin_sample(struct script *script, const struct line *line,
                         const struct sample_start *start)
{
    end_sample(script);
    struct script_frame frame;
    bool has_frame = start->code.size && parse_own_frame(script, start->code, &frame);
    const char *problem = start->period >= IMPORTED_VALUE_LIMIT && start->fields & START_PERIOD
                              ? "its period is above the limit of 2^52"
                          : start->event.size > LONGEST_EVENT_NAME
                              ? "its event's name is longer than the limit of 1,000 bytes"
                          : start->code.size && !has_frame && !script->layout.has_chains
                              ? "its end is cut off"
                              : NULL;
    if (problem) {
        refuse(script, line->number, false, problem);
        return;
    }
    script->place = IN_SAMPLE;
    script->frame_line = line->number;
    script->has_period = start->fields & START_PERIOD;
    script->sample = (struct imported_sample){.pid = start->pid,
                                              .tid = start->tid,
                                              .cpu = start->cpu,
                                              .time = start->time,
                                              .period = start->period};
    script->comm.size = script->event.size = 0;
    output_bytes(&script->comm, start->comm.data, start->comm.size);
    output_bytes(&script->event, start->event.data, start->event.size);
    script_stack_begin(&script->stack);
    if (has_frame)
        add_frame(script, line, &frame);
}

static bool read_frame(struct script *script, const struct line *line)
{
    struct script_layout *layout = &script->layout;
    struct script_frame frame;
    if (!script_parse_frame((struct text){line->text, line->length}, layout->has_objects, &frame))
        return false;
    layout->has_objects |= !layout->has_code && frame.has_object;
    if (layout->has_objects && !frame.has_object && !frame.is_inlined && !layout->has_sources)
        return false;
    if (!layout->fields && (line->follows_blank || script->place == BETWEEN_SAMPLES))
        begin_sample(script, line, &(struct sample_start){0});
    if (script->place == BETWEEN_SAMPLES)
        refuse(script, line->number, false,
               "the sample that this call chain belongs to has no first line");
    if (script->place == IN_REFUSED)
        return true;
    /* An address on the first line of a sample with a chain is that of its data. */
    if (script->place == IN_SAMPLE)
        script_stack_begin(&script->stack);
    script->place = IN_CHAIN;
    add_frame(script, line, &frame);
    return true;
}

static bool read_source(struct script *script, const struct line *line)
{
    struct script_source source;
    return !line->follows_blank && script->place != BETWEEN_SAMPLES &&
           !strstr(line->text, RECORD_PREFIX) && script_parse_source(line, &source) &&
           (script->place == IN_REFUSED || script_stack_add_source(&script->stack, &source));
}

/* As --show-task-events and the like print them. */
static bool read_side_record(struct script *script, const struct line *line)
{
    const char *record = strstr(line->text, RECORD_PREFIX);
    if (!record || (record > line->text && !is_blank(record[-1])))
        return false;
    const char *lost = after_prefix(record, RECORD_PREFIX "LOST lost ");
    if (lost)
        script->lost += MIN(strtoull(lost, NULL, 10), UINT32_MAX);
    return true;
}

static bool read_start(struct script *script, const struct line *line, bool needs_time)
{
    struct sample_start start;
    if (!script_parse_start(line, script->layout.fields, &start) ||
        (needs_time && !(start.fields & START_TIME)))
        return false;
    begin_sample(script, line, &start);
    return true;
}

static bool read_comment(struct script *script, const struct line *line)
{
    if (*line->text != '#')
        return false;
    if (!read_start(script, line, script_is_comment(line)))
        script_header_read(line->text, script->importer, &script->stated);
    return true;
}

/* With few fields, nearly any line could start a sample, so the other kinds are tried first. */
static bool read_other_first(struct script *script, const struct line *line)
{
    const struct script_layout *layout = &script->layout;
    bool may_be_frame = layout->has_chains && script->place != BETWEEN_SAMPLES &&
                        (!layout->fields || strcspn(line->text, " ") > 7);
    return script_is_extra(line) || script_is_wrapping(line) ||
           (layout->has_sources && read_source(script, line)) ||
           (may_be_frame && read_frame(script, line));
}

static bool read_line(struct script *script, const struct line *line)
{
    if (script_is_exact_frame(line))
        return read_frame(script, line);
    bool is_distinct = script->layout.fields & START_DISTINCT;
    return (!is_distinct && read_other_first(script, line)) || read_side_record(script, line) ||
           read_comment(script, line) || read_start(script, line, false) || script_is_extra(line) ||
           read_source(script, line) || script_is_wrapping(line) || read_frame(script, line);
}

static bool step(void *context)
{
    struct script *script = context;
    struct line line;
    if (!line_reader_next(&script->lines, &line)) {
        end_sample(script);
        line_reader_finish(&script->lines);
        return false;
    }
    if (!read_line(script, &line)) {
        bool in_sample = script->place == IN_SAMPLE || script->place == IN_CHAIN;
        refuse(script, line.number, in_sample && script->layout.has_chains && !line.follows_blank,
               "it is neither a whole frame, nor the start of a sample with the fields of the "
               "others");
    }
    return true;
}

static void destroy(void *context)
{
    struct script *script = context;
    line_reader_deinit(&script->lines);
    stated_events_deinit(&script->stated);
    interner_deinit(&script->event_names);
    vector_deinit(&script->usual_periods);
    output_deinit(&script->comm);
    output_deinit(&script->event);
    script_stack_deinit(&script->stack);
    free(script);
}

static bool recognise(struct bytes head)
{
    struct script_layout layout;
    return script_layout_find(head, &layout);
}

static struct error *open_input(struct perf_file *file, const struct input_request *request)
{
    struct script *script = NEW(struct script);
    line_reader_init(&script->lines, file, request->warnings);
    script_layout_find(line_reader_head(&script->lines), &script->layout);
    if (script->layout.is_ambiguous) {
        destroy(script);
        return error_create("nothing in this text of perf script says where the fields of a "
                            "tracepoint begin; add tid, time or event to -F, or leave out trace");
    }
    script->comm = script->event = script->stack.texts = OUTPUT_MEMORY;
    script->importer = script->stack.importer = importer_start(
        file, (struct importer_source){.context = script, .step = step, .destroy = destroy});
    importer_shorten_signatures(script->importer);
    return NULL;
}

const struct input_kind perf_script_input = {.recognise = recognise, .open = open_input};
