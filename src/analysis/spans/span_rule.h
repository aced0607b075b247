/* What makes a span: which events begin and end it, what ties them together, and what it is called.
 * A preset is a row of presets.def; --begin and --end make one more rule. */
#pragma once

#include "analysis/spans/pairing.h"
#include "analysis/spans/span_choice.h"

#define MOST_KEY_FIELDS 4

enum futex_role {
    FUTEX_NONE,
    FUTEX_CONTENDS,
    FUTEX_IDLES,   /* it waits for something to do */
    FUTEX_UNCLEAR, /* either of those */
    FUTEX_RELEASES,
    FUTEX_INTERRUPTED, /* an end, by a signal */
};

/* What a worker makes of a sample. */
struct span_mark {
    struct mark mark;
    struct thread_id thread;
    struct stack_id stack;
    struct name_id name;
    uint32_t fields;
    union {
        int64_t result; /* of an end; 0 if it has none */
        uint64_t word;  /* of the begin of a futex call: which futex */
    };
    bool failed;
    bool silent; /* it takes part in pairing, but is not one of the spans that were asked for */
    uint8_t lock_kind, futex_role;
    bool is_shared; /* its futex may be other processes' too */
    bool was_found; /* of a begin: the span was already under way when the capture began */
};

struct span_binding;
struct span_namer;

/* Completes a mark whose key, task and time are set. False drops it. */
typedef bool span_refiner(struct span_namer *namer, const struct span_binding *binding,
                          const struct sample *sample, struct span_mark *mark);

/* One part of a key: a field, or else a fact of the sample. */
struct key_part {
    enum {
        KEY_FIELD,
        KEY_THREAD,
        KEY_PROCESS,
        KEY_CPU,
    } source;
    const struct trace_field *field;
};

/* The role that one event of a recording plays in one rule. */
struct span_binding {
    struct mark model; /* its rule, role, flags and stage */
    struct key_part key[MOST_KEY_FIELDS];
    size_t key_size;
    bool of_thread; /* the key is the sample's own thread */
    bool by_frame;  /* and the frame that the event's call_fields give */
    bool is_system_call;
    span_refiner *refine;
    const struct trace_field *fields[3]; /* what `refine` reads */
    const struct trace_field *result;
    struct name_id name; /* unless `refine` sets one */
    enum arch arch;
    bool on_this_machine;
};

typedef VECTOR(struct span_binding) span_binding_list;

/* Those of probe/call_fields.h that an event has. */
struct call_fields {
    const struct trace_field *site, *frame, *bias, *goroutine, *stack_top;
};

struct span_plan {
    VECTOR(span_binding_list) by_event;
    VECTOR(struct call_fields) call_fields; /* by event */
    string_list titles;                     /* of the kinds of span that were found */
    string_list kinds;                      /* by rule: its preset's flag, "func" or "pair" */
    uint16_t rules, run_queue_rule;
    bool has_locks, has_futexes, has_return_probes, has_run_queue;
    bool is_timed; /* its marks are struct timed_mark */
};

/* Fails, naming what to record, if the recording lacks the events of what was chosen. */
MUST_CHECK struct error *span_plan_init(struct span_plan *plan, const struct span_choice *choice,
                                        const struct recording *recording);
void span_plan_deinit(struct span_plan *plan);

/* Whether its rows need a kind beside their name. */
static inline bool span_plan_has_kinds(const struct span_plan *plan)
{
    return plan->has_locks || plan->titles.count > 1;
}
