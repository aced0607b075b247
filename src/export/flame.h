/* One event of a job's recordings as sorted lines of words, which is what a flame graph is made of:
 * the command if there is one, the frames from the root down, and for a span its name. */
#pragma once

#include "analysis/profile/profile.h"
#include "export/format.h"

enum word_kind {
    WORD_USER,
    WORD_KERNEL,
    WORD_JIT,
    WORD_INLINED,
    WORD_MARKER, /* [off-cpu], [truncated], a span's name */
    WORD_COMMAND,
    WORD_KIND_COUNT,
};

struct flame_word {
    const char *name; /* not yet escaped */
    enum word_kind kind;
};

struct flame_line {
    const uint32_t *words; /* indexes into the flame's words */
    size_t length;
    uint64_t weight, base_weight;
};

struct flame {
    struct profile_event event; /* its name is NULL if there are no samples */
    uint64_t samples;
    VECTOR(struct flame_word) words; /* sorted by name */
    VECTOR(struct flame_line) lines; /* sorted by their words, and distinct */
    struct arena arena;
};

/* Obeys the job's event, count, spans, base, no_inline and max_stack. Without `with_kinds` every
 * word is a WORD_USER, so that names alone tell lines apart. The flame must be zeroed. */
MUST_CHECK struct error *flame_build(struct flame *flame, const struct export_job *job,
                                     bool with_kinds);
void flame_deinit(struct flame *flame);
