/* Writes perf.data as a file or a pipe, in sealed blocks. Whatever has been flushed can be read,
 * even if the writer never finishes. One thread at a time. */
#pragma once

#include "perfdata/sections.h"

struct writer {
    uint64_t samples;
    uint64_t raw_bytes; /* of the records, before compression */

    struct output *output;
    bool is_pipe;
    struct file_header header;
    struct sections sections;
    struct output block; /* room for its seal, then its records */
    uint64_t samples_sealed, samples_in_block;
    struct ZSTD_CCtx_s *compressor;
    int level;
    struct output plain; /* records that wait to be compressed */
};

/* `output` is empty, and borrowed. `description` is a series of pipe records. A `level` of 0 means
 * no compression. Failed writes are returned by writer_flush and writer_finish. */
MUST_CHECK struct error *writer_init(struct writer *writer, struct output *output, bool is_pipe,
                                     struct bytes description, int level);
void writer_add(struct writer *writer, struct record record);
MUST_CHECK struct error *writer_flush(struct writer *writer);
MUST_CHECK struct error *writer_finish(struct writer *writer);
void writer_deinit(struct writer *writer);

/* How large the file is, with what is not yet flushed. */
uint64_t writer_size(const struct writer *writer);
