#include "perfdata/encode.h"
#include <stdio.h>

#define IDS_PER_RECORD 2000

size_t record_begin(struct output *output, uint32_t type, uint16_t misc)
{
    output_bytes(output, &(struct perf_event_header){type, misc, 0}, RECORD_HEADER_SIZE);
    return output->size - RECORD_HEADER_SIZE;
}

static void pad(struct output *output, size_t start)
{
    size_t size = output->size - start;
    output_repeat(output, '\0', (long)(align_up(size, 8) - size));
}

void record_end(struct output *output, size_t start)
{
    pad(output, start);
    uint16_t size = (uint16_t)(output->size - start);
    memcpy(output->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void encode_name(struct output *output, const char *text)
{
    size_t start = output->size;
    output_bytes(output, text, strnlen(text, EXTENSION_LARGEST_PAYLOAD));
    output_char(output, '\0');
    pad(output, start);
}

void encode_string(struct output *output, const char *text)
{
    output_u32(output, (uint32_t)align_up(strnlen(text, EXTENSION_LARGEST_PAYLOAD) + 1, 8));
    encode_name(output, text);
}

void encode_extension(struct output *output, enum extension_kind kind, const void *payload,
                      size_t size)
{
    size_t start = record_begin(output, EXTENSION_RECORD, 0);
    output_bytes(output, EXTENSION_MAGIC, 8);
    output_u16(output, EXTENSION_VERSION);
    output_u16(output, (uint16_t)kind);
    output_u32(output, (uint32_t)size);
    output_bytes(output, payload, size);
    output_repeat(output, '\0', EXTENSION_SMALLEST - (long)(output->size - start));
    record_end(output, start);
}

void encode_build_id(struct output *output, const char *path, const struct build_id *id,
                     bool in_kernel)
{
    size_t start = record_begin(output, RECORD_BUILD_ID,
                                BUILD_ID_MISC_HAS_SIZE |
                                    (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
    uint8_t field[24] = {[BUILD_ID_MOST] = id->size};
    memcpy(field, id->bytes, id->size);
    output_u32(output, UINT32_MAX); /* the host, as opposed to a guest */
    output_bytes(output, field, sizeof field);
    encode_name(output, path);
    record_end(output, start);
}

void encode_event(struct output *output, size_t index, const struct perf_event_attr *attr,
                  const char *name, const uint64_t *ids, size_t id_count)
{
    size_t start = record_begin(output, RECORD_ATTR, 0);
    struct perf_event_attr sized = *attr;
    sized.size = WRITTEN_ATTR_SIZE;
    output_bytes(output, &sized, WRITTEN_ATTR_SIZE);
    output_bytes(output, ids, MIN(id_count, IDS_PER_RECORD) * 8);
    record_end(output, start);
    for (size_t done = IDS_PER_RECORD; done < id_count; done += IDS_PER_RECORD) {
        uint64_t more[1 + IDS_PER_RECORD] = {index};
        size_t count = MIN(id_count - done, IDS_PER_RECORD);
        memcpy(more + 1, ids + done, count * 8);
        encode_extension(output, EXTENSION_MORE_IDS, more, (1 + count) * 8);
    }
    if (!id_count)
        return;
    start = record_begin(output, RECORD_EVENT_UPDATE, 0);
    output_u64(output, EVENT_UPDATE_NAME);
    output_u64(output, ids[0]);
    encode_name(output, name);
    record_end(output, start);
}

static uint64_t task_word(const struct made_up_sample *sample)
{
    return (uint64_t)(uint32_t)sample->tid << 32 | (uint32_t)sample->pid;
}

static void put_trailer(struct output *output, const struct perf_event_attr *attr,
                        const struct made_up_sample *at)
{
    const struct {
        uint64_t field, value;
    } words[] = {{PERF_SAMPLE_TID, task_word(at)}, {PERF_SAMPLE_TIME, at->time},
                 {PERF_SAMPLE_ID, at->id},         {PERF_SAMPLE_STREAM_ID, 0},
                 {PERF_SAMPLE_CPU, at->cpu},       {PERF_SAMPLE_IDENTIFIER, at->id}};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (attr->sample_type & words[i].field)
            output_u64(output, words[i].value);
    }
}

void encode_timed_trailer(struct output *output, const struct perf_event_attr *attr, uint64_t id,
                          uint64_t time)
{
    put_trailer(output, attr, &(struct made_up_sample){.id = id, .time = time});
}

void encode_loss(struct output *output, const struct perf_event_attr *attr, uint64_t id,
                 uint64_t count, uint64_t time, uint32_t cpu)
{
    size_t start = record_begin(output, PERF_RECORD_LOST, 0);
    output_u64(output, id);
    output_u64(output, count);
    put_trailer(output, attr, &(struct made_up_sample){.id = id, .time = time, .cpu = cpu});
    record_end(output, start);
}

void encode_switch_out(struct output *output, const struct perf_event_attr *attr,
                       const struct made_up_sample *at)
{
    size_t start = record_begin(output, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT);
    put_trailer(output, attr, at);
    record_end(output, start);
}

void encode_trailer(struct output *output, const struct perf_event_attr *attr, uint64_t id)
{
    encode_timed_trailer(output, attr, id, 0);
}

/* With its size in front, it fills whole words. */
static void encode_raw_data(struct output *output, struct bytes raw)
{
    size_t size = align_up(raw.size + sizeof(uint32_t), 8) - sizeof(uint32_t);
    output_u32(output, (uint32_t)size);
    if (raw.size)
        output_bytes(output, raw.data, raw.size);
    output_repeat(output, '\0', (long)(size - raw.size));
}

void encode_sample(struct output *output, const struct perf_event_attr *attr,
                   const struct made_up_sample *sample)
{
    const struct {
        uint64_t field, value;
    } words[] = {
        {PERF_SAMPLE_IDENTIFIER, sample->id},
        {PERF_SAMPLE_IP, sample->ip},
        {PERF_SAMPLE_TID, task_word(sample)},
        {PERF_SAMPLE_TIME, sample->time},
        {PERF_SAMPLE_ADDR, 0},
        {PERF_SAMPLE_CPU, sample->cpu},
        {PERF_SAMPLE_PERIOD, sample->period},
        {PERF_SAMPLE_CALLCHAIN, sample->chain.count},
        {PERF_SAMPLE_RAW, 0},
        {PERF_SAMPLE_BRANCH_STACK, 0},
        {attr->branch_sample_type & BRANCH_HW_INDEX ? PERF_SAMPLE_BRANCH_STACK : 0, 0},
        {PERF_SAMPLE_REGS_USER, PERF_SAMPLE_REGS_ABI_NONE},
        {PERF_SAMPLE_STACK_USER, 0},
        {PERF_SAMPLE_WEIGHT, sample->count},
        {PERF_SAMPLE_WEIGHT_STRUCT, 0},
        {PERF_SAMPLE_DATA_SRC, 0},
        {PERF_SAMPLE_CGROUP, 0},
        {PERF_SAMPLE_AUX, align_up(sample->aux.size, 8)},
    };
    size_t start = record_begin(output, PERF_RECORD_SAMPLE, sample->misc);
#pragma GCC unroll 32
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (!(attr->sample_type & words[i].field))
            continue;
        if (words[i].field == PERF_SAMPLE_RAW)
            encode_raw_data(output, sample->raw);
        else
            output_u64(output, words[i].value);
        if (words[i].field == PERF_SAMPLE_CALLCHAIN)
            output_bytes(output, sample->chain.data, 8 * sample->chain.count);
    }
    if (attr->sample_type & PERF_SAMPLE_AUX && sample->aux.size)
        output_bytes(output, sample->aux.data, sample->aux.size);
    record_end(output, start);
}

#define LONGEST_LATER_TEXT 2000

/* An extension of some numbers and then terminated texts, of which NULL stands for the empty one.
 */
static void encode_texts(struct output *output, enum extension_kind kind, struct bytes numbers,
                         const char *const *texts, size_t count)
{
    AUTO_OUTPUT struct output payload = OUTPUT_MEMORY;
    if (numbers.size)
        output_bytes(&payload, numbers.data, numbers.size);
    for (size_t i = 0; i < count; i++) {
        if (texts[i])
            output_bytes(&payload, texts[i],
                         strnlen(texts[i], i ? LONGEST_LATER_TEXT : LONGEST_FUNCTION_NAME));
        output_char(&payload, '\0');
    }
    encode_extension(output, kind, payload.data, payload.size);
}

void encode_named_frame(struct output *output, uint32_t number, const struct frame_name *name)
{
    const uint32_t numbers[] = {number, name->line};
    char first_line[sizeof "4294967295"] = "";
    if (name->is_language)
        snprintf(first_line, sizeof first_line, "%u", name->first_line);
    const char *const texts[] = {name->function, name->object, name->file, first_line,
                                 name->has_signature ? FRAME_HAS_SIGNATURE : ""};
    _Static_assert(sizeof numbers + LONGEST_FUNCTION_NAME + 2 * LONGEST_LATER_TEXT +
                           sizeof first_line + sizeof FRAME_HAS_SIGNATURE + ARRAY_SIZE(texts) <=
                       EXTENSION_LARGEST_PAYLOAD,
                   "it fits one record");
    encode_texts(output, EXTENSION_NAMED_FRAME,
                 (struct bytes){(const uint8_t *)numbers, sizeof numbers}, texts,
                 ARRAY_SIZE(texts));
}

void encode_own_frame(struct output *output, enum own_frame frame)
{
    static const char *const names[] = {
        [FRAME_UNSAMPLED] = "[unsampled]", [FRAME_KERNEL] = "[kernel]", [FRAME_LOST] = "[lost]"};
    encode_named_frame(output, frame,
                       &(struct frame_name){.function = names[frame], .object = names[frame]});
}

void encode_command_line(struct output *output, int32_t pid, uint64_t time, struct bytes words)
{
    struct {
        struct command_line_head head;
        char words[LONGEST_RECORDED_WORDS];
    } payload = {{.pid = pid, .time = time}};
    size_t size = MIN(words.size, sizeof payload.words);
    memcpy(payload.words, words.data, size);
    encode_extension(output, EXTENSION_COMMAND_LINE, &payload, sizeof payload.head + size);
}

void encode_stack_fault(struct output *output, enum stack_fault fault, const char *explanation)
{
    const uint32_t number = fault;
    encode_texts(output, EXTENSION_STACK_FAULT,
                 (struct bytes){(const uint8_t *)&number, sizeof number}, &explanation, 1);
}

void encode_event_cost(struct output *output, uint64_t index, struct event_cost cost)
{
    const struct {
        uint64_t index;
        struct event_cost cost;
    } payload = {index, cost};
    encode_extension(output, EXTENSION_EVENT_COST, &payload, sizeof payload);
}

void encode_warning(struct output *output, const struct warning *warning)
{
    encode_texts(output, EXTENSION_WARNING, (struct bytes){0},
                 (const char *const[]){warning->code, warning->message}, 2);
}
