/* Makes the perf records for a profile whose frames and threads are names. */
#pragma once

#include "base/interner.h"
#include "event/lacks.h"
#include "import/frame_handles.h"
#include "import/input.h"
#include "perfdata/encode.h"

/* What one record holds. */
#define MOST_IMPORTED_FRAMES 8000
#define MOST_IMPORTED_EVENTS 4096
#define IMPORTED_VALUE_LIMIT (UINT64_C(1) << 52)

struct imported_event {
    const char *name;
    unsigned lacks; /* of enum lack; the events of an input agree on threads, CPUs and times */
    bool counts_time, has_stacks;
    bool is_counted; /* a sample stands for `count` of them */
};

struct imported_sample {
    uint32_t event;
    struct text comm;
    struct text host; /* with LACKS_ONE_HOST, and then not empty */
    int32_t pid, tid;
    uint32_t cpu;
    uint64_t time, period, count;
};

struct importer;

struct importer_source {
    void *context;
    /* Adds a little more. False at the end. */
    bool (*step)(void *context);
    void (*destroy)(void *context);
};

/* In place of input_convert. The file owns the importer and the source. */
struct importer *importer_start(struct perf_file *file, struct importer_source source);

/* Gives the event's index. There are at most MOST_IMPORTED_EVENTS. */
uint32_t importer_add_event(struct importer *importer, const struct imported_event *event);
/* Corrects what an event lacks, but for threads, CPUs and times. */
void importer_set_lacks(struct importer *importer, uint32_t event, unsigned lacks);
void importer_add_feature(struct importer *importer, enum feature feature, const char *text);
/* Once there is an event. */
void importer_add_loss(struct importer *importer, uint64_t count, uint64_t time);

/* From now on, a C++ function that comes with its signature is named as in a recording. */
void importer_shorten_signatures(struct importer *importer);
/* Gives a frame a handle, which is never 0. Says which limit it is past, or NULL. */
const char *importer_name_frame(struct importer *importer, const struct imported_frame *frame,
                                uint32_t *handle);

/* A stack is given from its innermost frame out. The sample is in the first, unless a later one is
 * marked as that into which those before it were inlined. */
void importer_begin_stack(struct importer *importer);
/* Says which limit the frame is past, or NULL. */
const char *importer_push_frame(struct importer *importer, const struct imported_frame *frame);
/* For a frame that has a handle. False once the stack is too deep for more. */
bool importer_push_handle(struct importer *importer, uint32_t handle);
void importer_mark_own_frame(struct importer *importer);
/* The sample is in this frame, which need not be in the stack. 0 changes nothing. */
void importer_set_own_handle(struct importer *importer, uint32_t handle);
/* Its outer frames are missing. */
void importer_truncate_stack(struct importer *importer);
/* With the present stack. Its period and count are below IMPORTED_VALUE_LIMIT. */
void importer_add_sample(struct importer *importer, const struct imported_sample *sample);
