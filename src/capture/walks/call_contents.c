#include "capture/walks/call_contents.h"

#include "perfdata/encode.h"
#include "syscall/contents.h"

/* In the raw data of raw_syscalls, after the common fields. */
#define NUMBER_OFFSET 8

struct pending_contents {
    uint64_t key; /* the tid */
    int32_t number;
    bool is_exit;
    struct output encoded;
};

void call_contents_take_message(struct call_contents *contents, const struct sample *carrier)
{
    struct ring_record record;
    size_t size = MIN(carrier->raw.size, sizeof record);
    memcpy(&record, carrier->raw.data, size);
    if (size < RECORD_HEAD_BYTES || record.call.used > size - RECORD_HEAD_BYTES)
        return;
    struct pending_contents *pending =
        table_get(&contents->pending, &(uint64_t){(uint32_t)carrier->tid});
    output_deinit(&pending->encoded);
    *pending = (struct pending_contents){.key = pending->key,
                                         .number = record.number,
                                         .is_exit = record.call.exited,
                                         .encoded = OUTPUT_MEMORY};
    contents_encode(bpf_items_read(&contents->items, &record.call), &pending->encoded);
}

static void extend_raw_data(struct call_contents *contents, struct sample *sample,
                            struct bytes more)
{
    struct output *made = &contents->made;
    struct record record = sample->record;
    const uint8_t *body = record.data + RECORD_HEADER_SIZE,
                  *end = sample->raw.data + sample->raw.size;
    made->fd = -1;
    made->size = 0;
    size_t start = record_begin(made, record.type, record.misc);
    output_bytes(made, body, (size_t)(sample->raw.data - sizeof(uint32_t) - body));
    output_u32(made, (uint32_t)(sample->raw.size + more.size));
    output_bytes(made, sample->raw.data, sample->raw.size);
    output_bytes(made, more.data, more.size);
    output_bytes(made, end, (size_t)(record.data + record.size - end));
    record_end(made, start);
    sample_decode(sample, sample->event, record_at((const uint8_t *)made->data, false));
}

void call_contents_add(struct call_contents *contents, struct sample *sample, bool is_exit)
{
    uint64_t key = (uint32_t)sample->tid;
    struct pending_contents *pending = table_find(&contents->pending, &key);
    if (!pending)
        return;
    /* The sample that they came for may have been lost. */
    if (pending->is_exit == is_exit && sample->raw.size >= NUMBER_OFFSET + sizeof(int32_t) &&
        (int32_t)load_u32(sample->raw.data + NUMBER_OFFSET, false) == pending->number &&
        sample->record.size + pending->encoded.size <= RECORD_LARGEST)
        extend_raw_data(contents, sample, output_contents(&pending->encoded));
    output_deinit(&pending->encoded);
    table_remove(&contents->pending, &key);
}

void call_contents_deinit(struct call_contents *contents)
{
    vector_for_each (pending, &contents->pending)
        output_deinit(&pending->encoded);
    table_deinit(&contents->pending);
    bpf_items_deinit(&contents->items);
    output_deinit(&contents->made);
}
