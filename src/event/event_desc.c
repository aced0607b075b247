#include "event/event_desc.h"

/* The word of one-bit fields follows read_format. */
#define FLAGS_OFFSET (offsetof(struct perf_event_attr, read_format) + 8)
#define DEFER_CALLCHAIN_BIT 38

static void swap_attr(uint8_t *attr)
{
    /* The size of each field in turn; 1 stands for a byte of one-bit fields. */
    static const uint8_t sizes[] = {4, 4, 8, 8, 8, 8, 1, 1, 1, 1, 1, 1, 1, 1, 4,
                                    4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4, 8};
    for (size_t i = 0; i < ARRAY_SIZE(sizes); attr += sizes[i++]) {
        uint8_t old[8];
        memcpy(old, attr, sizes[i]);
        for (size_t at = 0; at < sizes[i]; at++)
            attr[at] = old[sizes[i] - 1 - at];
        if (sizes[i] > 1)
            continue;
        *attr = 0;
        for (int bit = 0; bit < 8; bit++)
            *attr |= (uint8_t)((old[0] >> bit & 1) << (7 - bit));
    }
}

void attr_load(struct perf_event_attr *attr, struct bytes stored, bool swap)
{
    uint8_t known[MAX(sizeof *attr, 128)] = {0};
    memcpy(known, stored.data, MIN(stored.size, 128));
    if (swap)
        swap_attr(known);
    memcpy(attr, known, sizeof *attr);
    /* Reversing the bits also exchanged the two of this field. */
    if (swap)
        attr->precise_ip = (attr->precise_ip >> 1 | attr->precise_ip << 1) & 3;
}

static uint8_t place_field(struct field_plan *plan, uint64_t sample_type, uint64_t bit)
{
    if (!(sample_type & bit))
        return 0;
    plan->size += 8;
    return plan->size - 8;
}

static struct field_plan plan_sample(uint64_t type)
{
    struct field_plan plan = {.size = RECORD_HEADER_SIZE};
    uint8_t identifier = place_field(&plan, type, PERF_SAMPLE_IDENTIFIER);
    plan.ip = place_field(&plan, type, PERF_SAMPLE_IP);
    plan.tid = place_field(&plan, type, PERF_SAMPLE_TID);
    plan.time = place_field(&plan, type, PERF_SAMPLE_TIME);
    plan.addr = place_field(&plan, type, PERF_SAMPLE_ADDR);
    plan.id = place_field(&plan, type, PERF_SAMPLE_ID);
    place_field(&plan, type, PERF_SAMPLE_STREAM_ID);
    plan.cpu = place_field(&plan, type, PERF_SAMPLE_CPU);
    plan.period = place_field(&plan, type, PERF_SAMPLE_PERIOD);
    plan.id = identifier ? identifier : plan.id;
    return plan;
}

static struct field_plan plan_trailer(uint64_t type)
{
    struct field_plan plan = {.size = 8};
    uint8_t identifier = place_field(&plan, type, PERF_SAMPLE_IDENTIFIER);
    plan.cpu = place_field(&plan, type, PERF_SAMPLE_CPU);
    place_field(&plan, type, PERF_SAMPLE_STREAM_ID);
    plan.id = place_field(&plan, type, PERF_SAMPLE_ID);
    plan.time = place_field(&plan, type, PERF_SAMPLE_TIME);
    plan.tid = place_field(&plan, type, PERF_SAMPLE_TID);
    plan.id = identifier ? identifier : plan.id;
    plan.size -= 8;
    return plan;
}

struct event_desc *event_table_add(struct event_table *table, const struct perf_event_attr *attr)
{
    if (table->list.count == MOST_EVENTS)
        return NULL;
    struct event_desc *event = NEW(struct event_desc);
    event->attr = *attr;
    event->index = event->leader = (uint32_t)table->list.count;
    event->name = attr_name(attr);
    event->whole = event;
    event->swap = table->swap;
    event->sample = plan_sample(attr->sample_type);
    event->trailer = plan_trailer(attr->sample_id_all ? attr->sample_type : 0);
    event->forms_streaks = attr->type == PERF_TYPE_TRACEPOINT && event->sample.id &&
                           event->sample.cpu && event->sample.period && event_adds_only_raw(event);
    event->usual_period = attr->sample_period;
    /* The kernel turns a clock's frequency into a fixed period. */
    if (attr->freq && attr->sample_freq && event_counts_time(event))
        event->usual_period = NS_PER_SECOND / attr->sample_freq;
    vector_push(&table->list, event);

    const struct event_desc *first = table->list.items[0];
    if (event == first)
        table->timed = table->same_time_place = table->uniform = true;
    table->timed &= event->sample.time && event->trailer.time;
    table->same_time_place &= event->sample.time == first->sample.time;
    table->uniform &= table->timed && !table->swap && event->sample.tid &&
                      !memcmp(&event->sample, &first->sample, sizeof event->sample);
    table->reads_counters |= (attr->sample_type & PERF_SAMPLE_READ) != 0;
    table->has_read_records |= attr->inherit_stat;
    table->may_have_aux_records |= attr->type >= PERF_TYPE_MAX;
    table->defers_chains |=
        load_u64((const char *)attr + FLAGS_OFFSET, false) >> DEFER_CALLCHAIN_BIT & 1;
    return event;
}

void event_table_add_id(struct event_table *table, struct event_desc *event, uint64_t id)
{
    struct u64_entry *entry = u64_table_get(&table->by_id, id);
    if (!entry->pointer) {
        entry->pointer = event;
        vector_push(&event->ids, id);
        size_t place = id % ARRAY_SIZE(table->by_low_bits);
        table->by_low_bits[place].id = id;
        table->by_low_bits[place].event = event;
    }
}

bool event_table_tells_apart(const struct event_table *table, const struct event_desc *event)
{
    const struct event_desc *first = table->list.items[0];
    return event == first || (first->sample.id && event->sample.id == first->sample.id) ||
           (event_reads_growth(first) && event->attr.sample_type == first->attr.sample_type);
}

void event_desc_rename(struct event_desc *event, const char *name)
{
    if (!*name)
        return;
    char *copy = xstrdup(name);
    free(event->name);
    event->name = copy;
    event->name_recorded = true;
    event->is_bpf_off_cpu = event->attr.type == PERF_TYPE_SOFTWARE &&
                            event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
                            !strcmp(copy, "offcpu-time");
}

bool event_counts_time(const struct event_desc *event)
{
    return event_is_timer(event) ||
           (event->attr.type == PERF_TYPE_SOFTWARE && !strcmp(event->name, "offcpu-time"));
}

void event_table_deinit(struct event_table *table)
{
    vector_for_each (event, &table->list) {
        free((*event)->name);
        free((*event)->whole_name);
        vector_deinit(&(*event)->ids);
        free(*event);
    }
    vector_deinit(&table->list);
    table_deinit(&table->by_id);
    *table = (struct event_table){.swap = table->swap};
}
