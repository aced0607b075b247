/* The kinds of line that `perf script` prints: the start of a sample, a frame, a source line. */
#pragma once

#include "import/line_reader.h"
#include "import/text.h"

/* The fields that start a sample, in their order. */
enum start_field {
    START_COMM = 1 << 0,
    START_PID = 1 << 1, /* as pid/tid */
    START_TID = 1 << 2,
    START_CPU = 1 << 3,
    START_MISC = 1 << 4,
    START_TIME = 1 << 5,
    START_PERIOD = 1 << 6,
    START_EVENT = 1 << 7,
    START_LAYOUTS = 1 << 8,
    /* No field: the text has kept perf's padding, so a number without it belongs to a name. */
    START_PADDED = START_LAYOUTS,
    /* These are told by their form, and the others only by their place. */
    START_DISTINCT = START_PID | START_CPU | START_TIME | START_EVENT,
};

struct sample_start {
    unsigned fields; /* that it has */
    struct text comm, event;
    struct text code; /* the address and what follows, where there is no call chain; or empty */
    int32_t pid, tid;
    uint32_t cpu;
    uint64_t time, period;
    int fit;          /* how well the layout explains the line */
    bool is_sure;     /* hardly any other text looks like this */
    bool is_squeezed; /* its time, or the period after that, lacks perf's padding */
};

/* `layout` is of enum start_field. Events differ in whether they have a period or a CPU, so a line
 * with a time may also do so. */
bool script_parse_start(const struct line *line, unsigned layout, struct sample_start *start);
/* Whether it has what the fields of tracepoints have, and names of commands do not. */
bool script_looks_like_trace(struct text text);
bool script_is_tracepoint(struct text event);

struct script_frame {
    uint64_t address;
    struct text function; /* without its offset; empty if unknown */
    struct text object;
    bool has_function, has_object; /* the fields, even if they say [unknown] */
    bool is_inlined;
};

/* From the address on. Unless `has_objects`, only a path in parentheses is taken for an object. */
bool script_parse_frame(struct text text, bool has_objects, struct script_frame *frame);
/* Whether the line starts with a tab and an address of 16 columns, as only a frame does. */
bool script_is_exact_frame(const struct line *line);

struct script_source {
    struct text file; /* empty if unknown */
    uint32_t line;
    bool is_inlined;
};

bool script_parse_source(const struct line *line, struct script_source *source);
/* Whether it holds only fields that we have no use for, such as registers after a call chain. */
bool script_is_extra(const struct line *line);
