/* Opens perf.data in any of its containers, and finds the streams of records in it. */
#pragma once

#include "perfdata/info.h"
#include "perfdata/reader.h"

struct perf_file {
    char *name; /* for messages */
    /* One stream; or for a folder written with --threads, its `data` and then each `data.N`. */
    VECTOR(struct stream) streams;
    bool is_pipe_format; /* the description comes as records */
    bool lacks_header;   /* it is too damaged to say which format this is */
    struct file_header header;
    int64_t modified; /* seconds since 1970; 0 for a pipe */
};

/* Names the file and opens its first stream, whatever that holds. `path` is "-" for standard input.
 * Unless `force`, a file that belongs to neither this user nor root is refused, as in perf: it
 * names files that we then open and parse. */
MUST_CHECK struct error *perf_file_open(struct perf_file *file, const char *path, bool force);
/* Then finds its records, and a folder's other streams. Fills `info` from the sections, unless the
 * stream has seals and so describes itself. */
MUST_CHECK struct error *perf_file_read_header(struct perf_file *file, const char *path, bool force,
                                               struct recording_info *info,
                                               struct warnings *warnings);
/* Fills `info` from the copy that is there for perf, if the sealed description was damaged. */
MUST_CHECK struct error *perf_file_read_sections(struct perf_file *file,
                                                 struct recording_info *info,
                                                 struct warnings *warnings);
/* Warns of damage unless the bytes before, or after, the sealed records are as written. */
void perf_file_check_prefix(const struct perf_file *file, uint64_t checksum,
                            struct warnings *warnings);
void perf_file_check_ending(const struct perf_file *file, const struct ending *ending,
                            uint64_t data_end, struct warnings *warnings);
/* After the records have been read: an error if the file was cut meanwhile. */
MUST_CHECK struct error *perf_file_check_size(const struct perf_file *file);
MUST_CHECK struct error *perf_file_shrank(const struct perf_file *file);
void perf_file_deinit(struct perf_file *file);

/* Adds `path`, or the recordings in it if it is a folder of them. */
MUST_CHECK struct error *perf_file_expand(const char *path, string_list *paths);
