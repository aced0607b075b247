/* Makes records, in this machine's byte order. `output` is in memory. */
#pragma once

#include "base/output.h"
#include "event/sample.h"
#include "image/image.h"
#include "perfdata/format.h"

/* Write the body in between. record_end pads it to 8 bytes and fills in the size. */
size_t record_begin(struct output *output, uint32_t type, uint16_t misc);
void record_end(struct output *output, size_t start);

/* Terminated and padded to 8 bytes, as in the kernel's records. */
void encode_name(struct output *output, const char *text);
/* With its length in front, as in feature sections. */
void encode_string(struct output *output, const char *text);

/* `payload` is at most EXTENSION_LARGEST_PAYLOAD. */
void encode_extension(struct output *output, enum extension_kind kind, const void *payload,
                      size_t size);
/* Gives the frame this number. A longer name is cut. */
#define LONGEST_FUNCTION_NAME 12000
void encode_named_frame(struct output *output, uint32_t number, const struct frame_name *name);

/* The named frames of a recorder, for time that has no stack. */
enum own_frame {
    FRAME_UNSAMPLED,
    FRAME_KERNEL,
    FRAME_LOST,
};

void encode_own_frame(struct output *output, enum own_frame frame);
/* Longer words are cut. */
void encode_command_line(struct output *output, int32_t pid, uint64_t time, struct bytes words);
void encode_stack_fault(struct output *output, enum stack_fault fault, const char *explanation);
void encode_warning(struct output *output, const struct warning *warning);
void encode_build_id(struct output *output, const char *path, const struct build_id *id,
                     bool in_kernel);
/* The records that describe one event, which is number `index` of its recording. */
void encode_event(struct output *output, size_t index, const struct perf_event_attr *attr,
                  const char *name, const uint64_t *ids, size_t id_count);
void encode_event_cost(struct output *output, uint64_t index, struct event_cost cost);
/* What ends a record of the kernel's kinds that we make up: no task, no time, and this event id. */
void encode_trailer(struct output *output, const struct perf_event_attr *attr, uint64_t id);
void encode_timed_trailer(struct output *output, const struct perf_event_attr *attr, uint64_t id,
                          uint64_t time);
/* A LOST record for the ring of this CPU. */
void encode_loss(struct output *output, const struct perf_event_attr *attr, uint64_t id,
                 uint64_t count, uint64_t time, uint32_t cpu);

struct made_up_sample {
    uint16_t misc;
    int32_t pid, tid;
    uint32_t cpu;
    uint64_t id, ip, time, period;
    uint64_t count; /* for an event whose samples are counted */
    struct words chain;
    struct bytes raw;
    struct bytes aux; /* which is filled up to whole words with zeroes */
};

/* The record of a thread that leaves its CPU to sleep, with the task, time, CPU and id given. */
void encode_switch_out(struct output *output, const struct perf_event_attr *attr,
                       const struct made_up_sample *at);
/* A sample that the kernel did not take, with the fields that `attr` asks for. Any others are
 * empty. The event reads no counters and has no branches. */
void encode_sample(struct output *output, const struct perf_event_attr *attr,
                   const struct made_up_sample *sample);
