/* What the kernel's walker and our unwinder hand each other during a capture. Where the walker
 * lacks a rule it sends a copy of the stack, and the sample's chain ends in CONTEXT_STACK_COPY and
 * that copy's number. The unwinder finishes the chain, and teaches the rules that it used.
 *
 * A zeroed one holds copies, and has no rules to teach. Safe across threads. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/vector.h"
#include "unwind/language_stack.h"
#include "unwind/module.h"
#include "unwind/packed_rule.h"

/* Among the values that the kernel keeps for contexts. It never reaches a file. */
#define CONTEXT_STACK_COPY ((uint64_t)-4000)
#define MOST_COPIED_REGISTERS 34

typedef VECTOR(uint8_t) byte_list;

struct copied_stack {
    uint64_t time, epoch;
    enum arch arch;
    bool is_in_call; /* it starts in the middle of a walk, at a return address */
    bool is_found;   /* the walker did not send it: it is of a thread that was looked at */
    uint64_t register_mask, registers[MOST_COPIED_REGISTERS]; /* as in an unwind_request */
    struct language_stack *language; /* the thread's frames on the heap, or NULL; owned */
    /* The copies in a burst are much alike. So this has only the innermost `own_size` bytes, and
     * the rest are the outermost of `base`, which has all its own. */
    size_t size, own_size;
    struct copied_stack *base;
    uint64_t top; /* the address at which it ends */
    atomic_uint references;
    uint8_t bytes[];
};

/* It shares what it can with `earlier`, which may be NULL. The caller sets the members above
 * `size`. */
struct copied_stack *copied_stack_create(struct bytes bytes, uint64_t top,
                                         struct copied_stack *earlier);
/* Gives the copy that has all its own bytes: itself or its base, with one more reference. */
struct copied_stack *copied_stack_hold_base(struct copied_stack *copy);
/* Accepts NULL. */
void copied_stack_release(struct copied_stack *copy);
/* Its bytes, in `scratch` unless it has them all. */
struct bytes copied_stack_bytes(const struct copied_stack *copy, byte_list *scratch);

struct walk_exchange {
    struct rule_bucket *rules; /* mapped, and shared with the kernel; owned */
    pthread_mutex_t lock;
    VECTOR(struct copied_stack *) copies;
    uint64_t first_number;
    size_t waiting_bytes;
};

#define RULE_TABLE_SIZE (sizeof(struct rule_bucket) << RULE_BUCKET_BITS)

/* Takes over that mapping. */
void exchange_init(struct walk_exchange *exchange, struct rule_bucket *rules);
void exchange_deinit(struct walk_exchange *exchange);

/* Whether so much waits to be unwound that further copies should be dropped. */
bool exchange_is_behind(struct walk_exchange *exchange);
/* Takes over the copy, and gives its number. */
uint64_t exchange_add_copy(struct walk_exchange *exchange, struct copied_stack *copy);
/* NULL if it has been released. */
const struct copied_stack *exchange_find_copy(struct walk_exchange *exchange, uint64_t number);
/* Frees the copies from before `time`. No look-up's result may be in use. */
void exchange_release_copies(struct walk_exchange *exchange, uint64_t time);

void exchange_teach(struct walk_exchange *exchange, uint64_t epoch, uint64_t address,
                    const struct rule *rule);
