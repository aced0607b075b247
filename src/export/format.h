/* An export format is one of these in a file of its own, and one line in formats.def. The command
 * checks the options against it, makes its file or folder, and gives that its name only if `write`
 * succeeds. */
#pragma once

#include "pipeline/scan/recording.h"
#include "pipeline/workers/filter.h"

/* A format names the options that it obeys, and the command refuses the others. */
enum export_option {
    EXPORT_EVENT = 1 << 0,
    EXPORT_COUNT = 1 << 1,
    EXPORT_SPANS = 1 << 2,
    EXPORT_BASE = 1 << 3,
    EXPORT_TITLE = 1 << 4,
    EXPORT_NO_INLINE = 1 << 5,
    EXPORT_MAX_STACK = 1 << 6,
    EXPORT_ALL = 1 << 7,
    EXPORT_TOD = 1 << 8,
    EXPORT_OPEN = 1 << 9,
    EXPORT_LOCKS = 1 << 10,
    EXPORT_WEIGHT = 1 << 11, /* the filter's */
    EXPORT_PAIR = 1 << 12,
    EXPORT_SOURCES = 1 << 13,
};

struct export_options {
    const char *event; /* NULL unless one was named */
    bool count;        /* weigh by samples, not by periods */
    bool spans;
    string_list base; /* the recordings to compare with; folders are expanded */
    const char *title;
    bool no_inline;
    uint64_t max_stack;            /* 0 for all */
    bool all;                      /* also the records that are not samples */
    bool tod;                      /* wall-clock time */
    bool open;                     /* the command then shows the file in a browser */
    bool locks;                    /* the spans are lock waits */
    const char *begin, *end, *key; /* the spans are this pair's */
    bool sources;                  /* keep the source lines that are on the stacks */
    bool arguments; /* keep the traced programs' arguments; every format obeys this */
};

struct export_job {
    struct catalog *catalog; /* its `warnings` say what the export lacks */
    struct recording_set recordings;
    const struct filter *filter; /* never NULL */
    const struct export_options *options;
    /* A format gets one of these two. The command flushes the output. The folder is new, empty and
     * private, and may be given files and folders. */
    struct output *output;
    const char *folder;
};

enum export_shape {
    EXPORT_TEXT,
    EXPORT_BINARY, /* never sent to a terminal */
    EXPORT_FOLDER,
};

struct export_format {
    const char *name;
    const char *summary; /* one line, without a full stop */
    enum export_shape shape;
    bool merges;      /* takes several recordings */
    unsigned options; /* of enum export_option */
    struct error *(*write)(const struct export_job *job);
};

#define FORMAT(name) extern const struct export_format name##_format;
#include "export/formats.def"
#undef FORMAT

/* Ends with NULL. */
extern const struct export_format *const export_formats[];

/* `name` may be NULL, for the error that lists the formats. */
MUST_CHECK struct error *export_format_find(const char *name, const struct export_format **format);

/* For a format that found no sample or span to write. */
void export_warn_of_emptiness(const struct export_job *job);
