/* The sampler for which the kernel walks user stacks, reports every wake-up of the target, and
 * copies what the arguments of its system calls point at. It is the ring sampler, with the walker's
 * messages in the same rings. */
#include "capture/walks/walk_sampler.h"

#include "base/escape.h"
#include "base/parallel.h"
#include "capture/walks/call_contents.h"
#include "capture/walks/foreign_wakeups.h"
#include "capture/walks/joiner.h"
#include "perfdata/encode.h"

/* Copies fill this soon, so new code is learnt within a millisecond or two. */
#define WAKE_BYTES ((uint32_t)256 << 10)
/* A walk that comes after its sample has long arrived by then. */
#define LONGEST_WALK (2 * NS_PER_MS)

struct event_role {
    enum walk_place place;
    enum wake_kind wake;
    enum call_side side;
    bool is_message;
};

struct walk_sampler {
    struct sampler_setup setup;
    struct walker *walker;
    struct ring_sampler *rings;
    struct event_table events; /* as the kernel writes them; the messages' comes last */
    VECTOR(struct event_role) roles;
    struct joiner joiner;
    struct foreign_wakeups wakeups;
    struct call_contents contents;
    struct output made;
    VECTOR(uint64_t) unsent_taken_off; /* by CPU */
    bool is_disabled;
};

static void walk_sampler_destroy(void *untyped)
{
    struct walk_sampler *sampler = untyped;
    if (sampler->walker)
        walker_destroy(sampler->walker);
    if (sampler->rings)
        ring_sampler_kind.destroy(sampler->rings);
    joiner_deinit(&sampler->joiner);
    foreign_wakeups_deinit(&sampler->wakeups);
    call_contents_deinit(&sampler->contents);
    event_table_deinit(&sampler->events);
    vector_deinit(&sampler->roles);
    vector_deinit(&sampler->unsent_taken_off);
    output_deinit(&sampler->made);
    free(sampler);
}
DEFINE_DESTROYP(walk_sampler)

/* Only where they go into the model of the scheduler, so that a plain count agrees with perf's. */
static bool wants_foreign_wakeups(const struct sampler_setup *setup)
{
    bool has_wakeups = false, has_switches = false;
    vector_for_each (spec, setup->specs) {
        has_wakeups |= wake_kind_of(spec) != WAKE_KINDS;
        has_switches |= spec->attr.context_switch;
    }
    return has_wakeups && has_switches && !setup->target->system_wide;
}

static struct error *adapt_events(const struct sampler_setup *setup)
{
    TRY(sampling_fit(setup->plan, setup->specs, setup->options, setup->warnings));
    vector_for_each (spec, setup->specs) {
        struct perf_event_attr *attr = &spec->attr;
        attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
        attr->watermark = true;
        attr->wakeup_watermark = (uint32_t)MIN(WAKE_BYTES, setup->plan->ring_bytes / 4);
        if (spec->call_graph.walk == WALK_AFTER_SAMPLE) {
            attr->sample_type |= PERF_SAMPLE_REGS_USER;
            attr->sample_regs_user = joiner_registers();
        }
    }
    return NULL;
}

static void add_event(struct walk_sampler *sampler, const struct perf_event_attr *attr,
                      struct event_role role)
{
    event_table_add(&sampler->events, attr);
    vector_push(&sampler->roles, role);
}

/* The specs are left as the samples are once joined. */
static void list_events(struct walk_sampler *sampler)
{
    const struct sampling_options *options = sampler->setup.options;
    struct event_table *events = &sampler->events;
    vector_for_each (spec, sampler->setup.specs) {
        add_event(sampler, &spec->attr,
                  (struct event_role){.place = spec->call_graph.walk,
                                      .wake = wake_kind_of(spec),
                                      .side = options->syscall_contents
                                                  ? call_side_of(spec, options)
                                                  : CALL_NEITHER});
        if (spec->call_graph.walk == WALK_BY_COPY)
            continue;
        spec->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
        spec->attr.sample_regs_user = spec->attr.exclude_callchain_user = 0;
    }
    add_event(sampler, walker_message_attr(sampler->walker),
              (struct event_role){.wake = WAKE_KINDS, .is_message = true});
    vector_for_each (descriptor, &sampler->rings->events.descriptors)
        event_table_add_id(events, events->list.items[descriptor->event], descriptor->id);
    vector_for_each (descriptor, &walker_message_events(sampler->walker)->descriptors)
        event_table_add_id(events, *vector_last(&events->list), descriptor->id);
}

static bool needs_walker(const struct sampling_plan *plan, bool paused)
{
    return !paused || plan->switch_event != NO_EVENT;
}

static struct error *open_with_walks(const struct sampler_setup *setup, bool reports_wakes,
                                     void **result)
{
    CLEANUP(walk_sampler_destroyp) struct walk_sampler *sampler = NEW(struct walk_sampler);
    *sampler =
        (struct walk_sampler){.setup = *setup, .made = OUTPUT_MEMORY, .joiner.made = OUTPUT_MEMORY};
    TRY(walker_load(setup, reports_wakes, &sampler->walker));
    TRY(adapt_events(setup));
    TRY(ring_sampler_open(
        setup, (struct event_set_options){.on_open = walker_on_open, .context = sampler->walker},
        &sampler->rings));
    TRY(walker_connect(sampler->walker, sampler->rings));
    list_events(sampler);
    if (reports_wakes)
        TRY(foreign_wakeups_init(&sampler->wakeups, setup->specs, &sampler->events));
    struct rule_bucket *rules = NULL;
    TRY(walker_map_rules(sampler->walker, &rules));
    exchange_init(setup->exchange, rules);
    sampler->joiner.events = &sampler->events;
    sampler->joiner.exchange = setup->exchange;
    sampler->joiner.names = setup->names;
    sampler->joiner.counts = walker_counts(sampler->walker);
    walker_enable(sampler->walker, setup->target->is_workload &&
                                       needs_walker(setup->plan, setup->plan->starts_paused));
    setup->plan->sends_command_lines = true;
    *result = TAKE(sampler);
    return NULL;
}

static struct error *load_only(const struct sampler_setup *setup, bool reports_wakes,
                               UNUSED void **result)
{
    struct walker *walker = NULL;
    TRY(walker_load(setup, reports_wakes, &walker));
    walker_destroy(walker);
    return adapt_events(setup);
}

/* After an error the specs are as they were. */
static struct error *choose_walks_and(typeof(open_with_walks) *proceed,
                                      const struct sampler_setup *setup, void **result)
{
    bool reports_wakes = wants_foreign_wakeups(setup),
         is_needed =
             reports_wakes || (setup->options->syscalls && setup->options->syscall_contents);
    vector_for_each (spec, setup->specs) {
        spec->call_graph.walk = walker_place_for(spec, setup->options);
        is_needed |= spec->call_graph.walk != WALK_BY_COPY;
    }
    if (!is_needed)
        return error_create("no event has a stack that the kernel can walk");
    struct error *error = proceed(setup, reports_wakes, result);
    if (!error)
        return NULL;
    vector_for_each (spec, setup->specs) {
        spec->call_graph.walk = WALK_BY_COPY;
        spec->attr.watermark = spec->attr.wakeup_watermark = 0;
    }
    return error_first(sampling_fit(setup->plan, setup->specs, setup->options, setup->warnings),
                       error);
}

static struct error *open_sampler(const struct sampler_setup *setup, void **result)
{
    return choose_walks_and(open_with_walks, setup, result);
}

struct error *walk_sampler_rehearse(const struct sampler_setup *setup)
{
    return choose_walks_and(load_only, setup, NULL);
}

struct error *walk_sampler_check(void)
{
    struct event_spec timer = {.attr.type = PERF_TYPE_SOFTWARE,
                               .call_graph.walk = WALK_BEFORE_SAMPLE};
    struct walker *walker = NULL;
    TRY(walker_load(
        &(struct sampler_setup){.specs = &(event_spec_list){.items = &timer, .count = 1},
                                .plan = &(struct sampling_plan){0},
                                .options = &(struct sampling_options){0},
                                .target = &(struct target){0}},
        false, &walker));
    walker_destroy(walker);
    return NULL;
}

static const struct event_set *events(const void *sampler)
{
    return &((const struct walk_sampler *)sampler)->rings->events;
}

static struct error *enable(void *untyped, bool paused)
{
    struct walk_sampler *sampler = untyped;
    /* No event may fire without its walk. */
    if (needs_walker(sampler->setup.plan, paused))
        walker_enable(sampler->walker, true);
    TRY(ring_sampler_kind.enable(sampler->rings, paused));
    walker_enable(sampler->walker, needs_walker(sampler->setup.plan, paused));
    return NULL;
}

static void wait_for_records(void *sampler, int wake_fd, uint64_t timeout_ns)
{
    ring_sampler_kind.wait(((struct walk_sampler *)sampler)->rings, wake_fd, timeout_ns);
}

static void hand_on_made(struct walk_sampler *sampler)
{
    if (sampler->made.size)
        sampler->joiner.take(sampler->joiner.context,
                             record_at((const uint8_t *)sampler->made.data, false));
    sampler->made.size = 0;
}

/* A ring counts the messages that it lost among the events, and may name them as the loser. */
static void take_loss(struct walk_sampler *sampler, struct record record, int cpu)
{
    struct side_record side;
    joiner_note_loss(&sampler->joiner);
    if (!side_record_decode(&side, &sampler->events, record))
        return;
    vector_extend(&sampler->unsent_taken_off, (size_t)cpu + 1);
    uint64_t *taken_off = &sampler->unsent_taken_off.items[cpu];
    uint64_t unsent = __atomic_load_n(&sampler->joiner.counts[cpu].unsent, __ATOMIC_RELAXED);
    uint64_t messages = MIN(side.lost.count, unsent - *taken_off);
    *taken_off += messages;
    if (side.lost.count == messages)
        return;
    const struct event_desc *first = sampler->events.list.items[0];
    encode_loss(&sampler->made, &first->attr, first->ids.items[0], side.lost.count - messages,
                side.time, (uint32_t)cpu);
    hand_on_made(sampler);
}

static void take_command(struct walk_sampler *sampler, const struct sample *carrier)
{
    struct page_head head;
    memcpy(&head, carrier->raw.data, sizeof head);
    encode_command_line(&sampler->made, carrier->pid, carrier->time,
                        (struct bytes){carrier->raw.data + sizeof head, head.size});
    hand_on_made(sampler);
}

static void take_message(struct walk_sampler *sampler, const struct sample *carrier)
{
    if (carrier->raw.data[0] == MESSAGE_WAKE) {
        foreign_wakeups_take(&sampler->wakeups, carrier, &sampler->made);
        hand_on_made(sampler);
    } else if (carrier->raw.data[0] == MESSAGE_COMMAND) {
        take_command(sampler, carrier);
    } else if (carrier->raw.data[0] == MESSAGE_CONTENTS) {
        call_contents_take_message(&sampler->contents, carrier);
    } else {
        joiner_take_message(&sampler->joiner, carrier);
    }
}

static void take_sample(struct walk_sampler *sampler, struct record record)
{
    struct joiner *joiner = &sampler->joiner;
    const struct event_desc *event = event_table_identify(&sampler->events, record);
    const struct event_role *role = event ? &sampler->roles.items[event->index] : NULL;
    struct sample sample;
    if (!role ||
        !(role->is_message || role->place != WALK_BY_COPY || role->wake != WAKE_KINDS ||
          role->side) ||
        !sample_decode(&sample, event, record)) {
        joiner->take(joiner->context, record);
        return;
    }
    if (role->is_message) {
        take_message(sampler, &sample);
        return;
    }
    if (role->wake != WAKE_KINDS)
        foreign_wakeups_note_sample(&sampler->wakeups, role->wake, &sample);
    if (role->side)
        call_contents_add(&sampler->contents, &sample, role->side == CALL_EXIT);
    if (role->place == WALK_BY_COPY)
        joiner->take(joiner->context, sample.record);
    else
        joiner_take_sample(joiner, &sample, role->place);
}

static void take_record(void *context, struct record record, int cpu)
{
    struct walk_sampler *sampler = context;
    struct side_record side;
    if (LIKELY(record.type == PERF_RECORD_SAMPLE)) {
        take_sample(sampler, record);
    } else if (record.type == PERF_RECORD_LOST) {
        take_loss(sampler, record, cpu);
    } else {
        if (record.type == PERF_RECORD_EXIT && side_record_decode(&side, &sampler->events, record))
            joiner_forget_task(&sampler->joiner, side.subject_tid);
        sampler->joiner.take(sampler->joiner.context, record);
    }
}

static void drain(void *untyped, record_taker *take, void *context)
{
    struct walk_sampler *sampler = untyped;
    sampler->joiner.take = take;
    sampler->joiner.context = context;
    uint64_t now = sampler->is_disabled ? UINT64_MAX : clock_ns(sampler->setup.plan->clock);
    uint64_t generation = sampler->joiner.codes.generation;
    rings_drain_in_order(&sampler->rings->rings, &sampler->events, now, take_record, sampler);
    if (generation != sampler->joiner.codes.generation)
        walker_forget_code(sampler->walker);
    joiner_give_up(&sampler->joiner, sampler->is_disabled ? now : now - LONGEST_WALK);
}

static void disable(void *untyped)
{
    struct walk_sampler *sampler = untyped;
    ring_sampler_kind.disable(sampler->rings);
    walker_enable(sampler->walker, false);
    sampler->is_disabled = true;
}

static struct sampler_totals sum_up(void *untyped, struct output *records)
{
    struct walk_sampler *sampler = untyped;
    uint64_t skipped = walker_skipped_events(sampler->walker);
    if (skipped)
        warnings_add(sampler->setup.warnings, "skipped",
                     "the kernel dropped up to %" PRIu64
                     " event%s that interrupted a BPF program; give such an event "
                     "call-graph=no, or record with --call-graph auto,61440",
                     skipped, plural(skipped));
    return ring_sampler_kind.sum_up(sampler->rings, records);
}

static bool walk_heap(void *sampler, const struct heap_process *process)
{
    return walker_walk_heap(((struct walk_sampler *)sampler)->walker, process);
}

const struct sampler_kind walk_sampler_kind = {
    .open = open_sampler,
    .events = events,
    .enable = enable,
    .wait = wait_for_records,
    .drain = drain,
    .disable = disable,
    .sum_up = sum_up,
    .walk_heap = walk_heap,
    .destroy = walk_sampler_destroy,
};
