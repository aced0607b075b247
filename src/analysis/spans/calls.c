#include "analysis/spans/calls.h"

#include "probe/call_fields.h"
#include "tracepoint/format.h"

#define LARGEST_ERRNO 4095
/* Most nests are empty, or what a dead thread left. Past this many, they all go. */
#define MOST_NESTS 65536

static void forget_nests(struct calls *calls)
{
    vector_for_each (nest, &calls->nests)
        vector_deinit(&nest->calls);
    table_deinit(&calls->nests);
}

void calls_deinit(struct calls *calls)
{
    forget_nests(calls);
    table_deinit(&calls->tallies);
    *calls = (struct calls){0};
}

static uint64_t value_of(const struct trace_field *field, const struct sample *sample)
{
    return field ? trace_field_integer(field, sample->raw, 0) : 0;
}

void call_mark_locate(const struct call_fields *fields, const struct sample *sample,
                      struct timed_mark *mark)
{
    uint64_t goroutine = value_of(fields->goroutine, sample);
    mark->pid = sample->pid;
    mark->tid = sample->tid;
    mark->context = goroutine ? hash_mix(goroutine, (uint32_t)sample->pid) | UINT64_C(1) << 63
                              : (uint32_t)sample->tid;
    mark->frame = value_of(fields->frame, sample) + value_of(fields->bias, sample) -
                  value_of(fields->stack_top, sample);
    mark->site = (uint8_t)value_of(fields->site, sample);
}

/* An int leaves the upper half of its register empty. */
static void guess_failure(struct span_mark *end)
{
    if ((uint64_t)end->result <= UINT32_MAX && (int32_t)end->result >= -LARGEST_ERRNO)
        end->result = (int32_t)end->result;
    end->failed = end->result < 0 && end->result >= -LARGEST_ERRNO;
}

void call_mark_complete(struct timed_mark *mark)
{
    struct mark *plain = &mark->span.mark;
    mark->by_frame = true;
    plain->key = hash_mix(mark->context, mark->frame);
    plain->incarnation = mark->context > UINT32_MAX ? 0 : plain->incarnation;
    if (plain->role == MARK_END && mark->site & CALL_SITE_UNTYPED)
        guess_failure(&mark->span);
}

static struct call_nest *nest_of(struct calls *calls, const struct timed_mark *mark)
{
    struct pairing_key key = {mark->context,
                              calls->nests_across_functions ? 0 : mark->span.mark.rule};
    return table_get(&calls->nests, &key);
}

/* Calls at a frame or below it were left without a return, or are on another stack. What finished
 * inside them is still inside the call around them. */
static void drop_calls_from(struct call_nest *nest, uint64_t frame)
{
    while (nest->calls.count && vector_last(&nest->calls)->frame <= frame) {
        uint64_t counted = nest->calls.items[--nest->calls.count].counted;
        if (nest->calls.count)
            vector_last(&nest->calls)->counted += counted;
    }
}

static void enter(struct calls *calls, struct pairing *pairing, struct timed_mark *mark)
{
    if (calls->nests.count > MOST_NESTS + pairing->open)
        forget_nests(calls);
    struct call_nest *nest = nest_of(calls, mark);
    drop_calls_from(nest, mark->frame);
    vector_push(&nest->calls,
                (struct open_call){.frame = mark->frame, .time = mark->span.mark.time});
    pairing_feed(pairing, mark, sizeof *mark);
    if (mark->site & CALL_SITE_INSTANT) {
        mark->span.mark.role = MARK_END;
        mark->before.cost += mark->cost;
        pairing_feed(pairing, mark, sizeof *mark);
    }
}

void calls_feed(struct calls *calls, struct pairing *pairing, struct timed_mark *mark)
{
    const struct mark *plain = &mark->span.mark;
    if (plain->role != MARK_BEGIN) {
        if (!(mark->site & CALL_SITE_INSTANT))
            pairing_feed(pairing, mark, sizeof *mark);
        return;
    }
    struct timed_mark *open = (struct timed_mark *)pairing_find(pairing, plain->rule, plain->key);
    bool is_jump = mark->site & CALL_SITE_LOOP;
    if (open && (is_jump || open->goes_round)) {
        open->goes_round = is_jump;
        return;
    }
    /* A call that was already in its loop when the capture began has no known start. */
    mark->span.silent |= is_jump;
    mark->goes_round = is_jump;
    enter(calls, pairing, mark);
}

uint64_t calls_finish(struct calls *calls, const struct timed_mark *begin, uint64_t duration)
{
    struct call_nest *nest = nest_of(calls, begin);
    size_t place = nest->calls.count;
    while (place && nest->calls.items[place - 1].frame < begin->frame)
        place--;
    if (!place-- || nest->calls.items[place].time != begin->span.mark.time)
        return 0;
    drop_calls_from(nest, begin->frame - 1);
    uint64_t counted = nest->calls.items[place].counted;
    nest->calls.items[place].counted = MAX(counted, duration);
    drop_calls_from(nest, begin->frame);
    return MIN(counted, duration);
}

void calls_add_system_call(struct calls *calls, const struct timed_mark *begin, uint64_t duration)
{
    struct pairing_key key = {.key = begin->context};
    struct call_nest *nest = table_find(&calls->nests, &key);
    if (nest && nest->calls.count)
        vector_last(&nest->calls)->counted += duration;
}

struct function_tally *calls_tally(struct calls *calls, const struct timed_mark *begin)
{
    uint64_t key = begin->span.name.index;
    return table_get(&calls->tallies, &key);
}

static void warn_of_function(const struct function_tally *tally, const char *name,
                             struct warnings *warnings)
{
    if (tally->abandoned)
        warnings_add(warnings, "abandoned",
                     "%" PRIu64 " call%s of %s never returned, as when an exception, longjmp, a "
                     "panic or the thread's end leaves it; no figure has that time",
                     tally->abandoned, plural(tally->abandoned), name);
    if (tally->tail_calls)
        warnings_add(warnings, "tail-call",
                     "%" PRIu64 " call%s of %s ended in a tail call, so the time and the errors of "
                     "the function that it jumped to are left out; time that one too, or build "
                     "with -fno-optimize-sibling-calls",
                     tally->tail_calls, plural(tally->tail_calls), name);
    if (tally->guessed_errors)
        warnings_add(warnings, "untyped",
                     "the type of %s's result is not known, so its errors are the results from -%d "
                     "to -1, in 32 or 64 bits; with debug information they are exact",
                     name, LARGEST_ERRNO);
    if (tally->within_cost > tally->calls / 2)
        warnings_add(warnings, "probe-cost",
                     "%" PRIu64 " call%s of %s cannot be told from the probes' own cost, and got "
                     "the time 1 ns; time a caller, or sample with 'stint record'",
                     tally->within_cost, plural(tally->within_cost), name);
}

void calls_warn(const struct calls *calls, const struct catalog *catalog)
{
    vector_for_each (tally, &calls->tallies)
        warn_of_function(tally, catalog_name(catalog, (struct name_id){(uint32_t)tally->key}),
                         catalog->warnings);
}
