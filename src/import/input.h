/* The one way in. Every kind of input is recognised by its content, or a store by its address, and
 * gives perf records, so all that reads a recording works on it. A kind is one of these in a file
 * of its own, and one line in inputs.def. */
#pragma once

#include "perfdata/file.h"

/* What `recognise` is shown, unless the input is shorter. */
#define INPUT_HEAD_SIZE 65536

struct input_request {
    const char *path;
    bool force;
    struct recording_info *info; /* empty; for a kind that does not describe itself in records */
    struct warnings *warnings;
    const struct store_selection *selection; /* may be NULL */
    const struct store_address *address;     /* input_open sets it for a store */
};

struct input_kind {
    /* A kind has one of these two. `store` is the first word of its addresses. */
    bool (*recognise)(struct bytes head);
    const char *store;
    /* `file` has a name and its first stream. A kind that is not perf.data itself calls
     * input_convert. */
    struct error *(*open)(struct perf_file *file, const struct input_request *request);
};

#define INPUT(name) extern const struct input_kind name##_input;
#include "import/inputs.def"
#undef INPUT

/* `path` is "-" for standard input. Unless `force`, a file that belongs to neither this user nor
 * root is refused, as in perf. Call perf_file_deinit even after an error. */
MUST_CHECK struct error *input_open(struct perf_file *file, const struct input_request *request);

/* Makes perf records from another format, a little at a time. */
struct converter {
    void *context;
    /* Appends the next records: first those that start a pipe, such as encode_event's. It appends
     * nothing only at the end. Where the input is at fault it adds a warning of damage and goes on.
     */
    void (*convert)(void *context, struct output *records);
    void (*destroy)(void *context);
};

/* From now on the file's records are the converter's, and the file owns it. Its stream keeps the
 * descriptor and the head that the converter reads. */
void input_convert(struct perf_file *file, struct converter converter);
