/* Puts each walk that the kernel sent into the call chain of its sample. A user stack cannot change
 * while its task is in the kernel, so a sample takes the walk that its task made next to it.
 * Records come in time order. One thread. */
#pragma once

#include "capture/bpf/walks.h"
#include "capture/sample/sampler.h"
#include "event/sample.h"
#include "runtime/code_table.h"
#include "unwind/exchange.h"

struct walked_task;
struct desk_copy;

/* Set the first part, and leave the rest zeroed. */
struct joiner {
    const struct event_table *events; /* as the kernel writes them */
    struct walk_exchange *exchange;
    struct frame_names *names;
    struct cpu_counts *counts;
    record_taker *take;
    void *context;
    struct output made; /* in memory */

    TABLE(struct walked_task) tasks;
    VECTOR(struct desk_copy) desks;
    size_t waiting; /* samples whose walks have yet to come */
    struct code_table codes;
    placed_frames native, joined;
};

/* The user registers that an event whose walk comes after it needs, to tell its own walk by. */
uint64_t joiner_registers(void);

/* A chain or a part of one, which is the raw data of `carrier`. */
void joiner_take_message(struct joiner *joiner, const struct sample *carrier);
void joiner_take_sample(struct joiner *joiner, const struct sample *sample, enum walk_place place);
/* A ring had no room: the walk that comes or came next to a sample may not be its own. */
void joiner_note_loss(struct joiner *joiner);
void joiner_forget_task(struct joiner *joiner, int32_t tid);
/* Hands on the samples from before `time` that still wait, without their user stacks. */
void joiner_give_up(struct joiner *joiner, uint64_t time);
void joiner_deinit(struct joiner *joiner);
