#include "export/ctf/ctf_class.h"

#include <ctype.h>

#include "base/escape.h"

#define LARGEST_RECORD 65535

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are cut by dropping their end");

static const struct {
    const char *name;
    uint8_t size;
    bool is_signed;
    int base;
} types[] = {
    [CTF_U8] = {"uint8_t", 1, false, 10},    [CTF_U32] = {"uint32_t", 4, false, 10},
    [CTF_S32] = {"int32_t", 4, true, 10},    [CTF_U64] = {"uint64_t", 8, false, 10},
    [CTF_S64] = {"int64_t", 8, true, 10},    [CTF_HEX32] = {"hex32_t", 4, false, 16},
    [CTF_HEX64] = {"hex64_t", 8, false, 16}, [CTF_TEXT] = {"string"},
};

static bool is_reserved(const char *name)
{
    static const char *const words[] = {
        "align",    "callsite", "char",   "clock",  "const",          "double",    "enum",
        "env",      "event",    "float",  "int",    "floating_point", "integer",   "long",
        "short",    "signed",   "stream", "struct", "trace",          "typedef",   "typealias",
        "unsigned", "variant",  "void",   "_Bool",  "_Complex",       "_Imaginary"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (!strcmp(name, words[i]))
            return true;
    }
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (!strcmp(name, types[i].name))
            return true;
    }
    return isdigit((unsigned char)*name);
}

/* Readers drop one leading underscore, so names must differ without it. */
static const char *claim_name(struct ctf_class *class, const char *wanted)
{
    char *plain = arena_string(&class->arena, wanted[strspn(wanted, "_")] ? wanted : "field");
    for (char *at = plain; *at; at++)
        *at = isascii(*at) && isalnum((unsigned char)*at) ? *at : '_';
    char *name = class->underscores ? arena_printf(&class->arena, "_%s", plain) : plain;
    if (is_reserved(name))
        name = arena_printf(&class->arena, "_%s", name);
    uint32_t count = class->names.count;
    const char *unique = name;
    /* The second try jumps ahead, or many fields of one name would take quadratic time. */
    for (uint32_t number = 1; interner_add_string(&class->names, unique + (*unique == '_')) < count;
         number = MAX(number + 1, count))
        unique = arena_printf(&class->arena, "%s_dupl_%" PRIu32, name, number);
    return unique;
}

void ctf_class_add(struct ctf_class *class, struct ctf_field field)
{
    if (field.source == CTF_SEQUENCE && !field.length_name)
        field.length_name = arena_printf(&class->arena, "%s_len", field.name);
    if (field.length_name)
        field.length_name = claim_name(class, field.length_name);
    field.name = claim_name(class, field.name);
    vector_push(&class->fields, field);
}

struct ctf_field ctf_field_of(const struct trace_field *trace)
{
    if (trace->kind == TRACE_FIELD_STRING)
        return (struct ctf_field){trace->name, CTF_TEXT, CTF_STRING, trace};
    struct ctf_field field = {trace->name, CTF_U32, CTF_INTEGER, trace};
    bool is_wide = trace->element_size == 8;
    if (trace->kind == TRACE_FIELD_POINTER || (!trace->is_signed && strstr(trace->type, "long")))
        field.type = CTF_HEX64;
    else if (trace->is_signed)
        field.type = is_wide ? CTF_S64 : CTF_S32;
    else if (is_wide)
        field.type = CTF_U64;
    if (trace->kind != TRACE_FIELD_ARRAY)
        return field;
    field.count = trace->size / MAX(trace->element_size, 1);
    if (trace->place != TRACE_FIELD_INLINE || !field.count || trace->size > LARGEST_RECORD) {
        field.source = CTF_SEQUENCE;
        field.count = 0;
    }
    return field;
}

static uint64_t sample_id(const struct worker *worker, const struct sample *sample)
{
    const struct event_desc *event = sample->event;
    if (event == sample->layout)
        return load_u64(sample->record.data + event->sample.id, event->swap);
    /* An event has an id for each CPU and thread, so the one that was read is looked for. */
    struct counter_layout layout = sample_counter_layout(sample);
    for (size_t i = 0, at = layout.first; i < layout.count; i++, at += layout.stride) {
        uint64_t id = words_at(sample->counters, at + layout.id_distance, event->swap);
        if (event_table_find(&worker->recording->info.events, id) == event)
            return id;
    }
    return 0;
}

/* Only the CPU and the period can follow it among the fixed fields. */
static uint64_t sample_stream_id(const struct sample *sample)
{
    struct field_plan plan = sample->layout->sample;
    size_t next = plan.cpu ? plan.cpu : plan.period ? plan.period : plan.size;
    return load_u64(sample->record.data + next - 8, sample->layout->swap);
}

#define SAMPLE_FIELDS(X)                                                                           \
    X(ip, CTF_HEX64, PERF_SAMPLE_IP, sample->ip)                                                   \
    X(tid, CTF_S32, PERF_SAMPLE_TID, sample->tid)                                                  \
    X(pid, CTF_S32, PERF_SAMPLE_TID, sample->pid)                                                  \
    X(id, CTF_U64, PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, sample_id(worker, sample))             \
    X(stream_id, CTF_U64, PERF_SAMPLE_STREAM_ID, sample_stream_id(sample))                         \
    X(period, CTF_U64, PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ, sample->period)                      \
    X(weight, CTF_U64, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, sample->weight)             \
    X(data_src, CTF_U64, PERF_SAMPLE_DATA_SRC, sample->data_source)                                \
    X(transaction, CTF_U64, PERF_SAMPLE_TRANSACTION, sample->transaction)                          \
    X(addr, CTF_HEX64, PERF_SAMPLE_ADDR, sample->addr)                                             \
    X(phys_addr, CTF_HEX64, PERF_SAMPLE_PHYS_ADDR, sample->physical_address)                       \
    X(cgroup, CTF_U64, PERF_SAMPLE_CGROUP, sample->cgroup)

/* A counter that is read along with its leader has only what the leader's record holds. */
#define DEFINE_READER(name, type, flags, value)                                                    \
    static uint64_t read_##name(UNUSED struct worker *worker, const struct sample *sample,         \
                                UNUSED const struct trace_field *trace)                            \
    {                                                                                              \
        return sample->layout->attr.sample_type & (flags) ? (uint64_t)(value) : 0;                 \
    }
SAMPLE_FIELDS(DEFINE_READER)

void ctf_class_add_sample_fields(struct ctf_class *class, const struct event_desc *event)
{
#define ROW(name, type, flags, value)                                                              \
    {flags, {"perf_" #name, type, CTF_COMPUTED, .compute = read_##name}},
    static const struct {
        uint64_t flags;
        struct ctf_field field;
    } rows[] = {SAMPLE_FIELDS(ROW)};
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (event->attr.sample_type & rows[i].flags)
            ctf_class_add(class, rows[i].field);
    }
}

void ctf_class_add_chain(struct ctf_class *class, const struct event_desc *event)
{
    if (event_has_stacks(event))
        ctf_class_add(class, (struct ctf_field){"perf_callchain", CTF_HEX64, CTF_CHAIN,
                                                .length_name = "perf_callchain_size"});
}

void ctf_class_deinit(struct ctf_class *class)
{
    vector_deinit(&class->fields);
    interner_deinit(&class->names);
    arena_deinit(&class->arena);
}

void ctf_declare_types(struct output *metadata)
{
    for (size_t i = 0; i < CTF_TEXT; i++)
        output_printf(
            metadata,
            "typealias integer { size = %d; align = 8; signed = %s; base = %d; } := %s;\n",
            8 * types[i].size, types[i].is_signed ? "true" : "false", types[i].base, types[i].name);
}

void ctf_quote(struct output *metadata, const char *text)
{
    AUTO_OUTPUT struct output valid = OUTPUT_MEMORY;
    escape_text(&valid, text);
    output_char(metadata, '"');
    for (size_t i = 0; i < valid.size; i++) {
        output_repeat(metadata, '\\', valid.data[i] == '"' || valid.data[i] == '\\');
        output_char(metadata, valid.data[i]);
    }
    output_char(metadata, '"');
}

static void declare_as(const struct ctf_class *class, const char *name, uint32_t id,
                       struct output *metadata)
{
    output_string(metadata, "\nevent {\n\tname = ");
    ctf_quote(metadata, name);
    output_printf(metadata, ";\n\tid = %" PRIu32 ";\n\tstream_id = 0;\n\tfields := struct {\n", id);
    vector_for_each (field, &class->fields) {
        if (field->length_name)
            output_printf(metadata, "\t\tuint32_t %s;\n", field->length_name);
        output_printf(metadata, "\t\t%s %s", types[field->type].name, field->name);
        if (field->length_name)
            output_printf(metadata, "[%s]", field->length_name);
        else if (field->count)
            output_printf(metadata, "[%" PRIu32 "]", field->count);
        output_string(metadata, ";\n");
    }
    output_string(metadata, "\t};\n};\n");
}

void ctf_class_declare(const struct ctf_class *class, struct output *metadata)
{
    declare_as(class, class->name, class->id, metadata);
    if (class->alias)
        declare_as(class, class->alias, class->id + 1, metadata);
}

void ctf_encode_text(struct output *output, const char *text, size_t size)
{
    escape_text_bytes(output, text, size);
    output_char(output, 0);
}

static ALWAYS_INLINE void put(struct output *output, uint64_t value, size_t size)
{
    size_t end = output->size + size;
    if (UNLIKELY(output->capacity - output->size <= sizeof value))
        output_make_room(output, sizeof value);
    memcpy(output->data + end - size, &value, sizeof value);
    output->size = end;
}

static void encode_sequence(const struct ctf_field *field, struct bytes raw, struct output *output)
{
    struct trace_field element = field->trace ? *field->trace : (struct trace_field){0};
    struct bytes bytes = field->trace ? trace_field_bytes(field->trace, raw) : raw;
    element.offset = 0;
    element.element_size = field->trace ? MAX(element.element_size, 1) : types[field->type].size;
    size_t count = bytes.size / element.element_size;
    output_u32(output, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        put(output, trace_field_integer(&element, bytes, i), types[field->type].size);
}

static void encode_other(const struct ctf_field *field, struct worker *worker,
                         const struct sample *sample, struct output *output)
{
    if (field->source == CTF_STRING) {
        struct bytes text = trace_field_bytes(field->trace, sample->raw);
        ctf_encode_text(output, text.size ? (const char *)text.data : "", text.size);
    } else if (field->source == CTF_SEQUENCE) {
        encode_sequence(field, sample->raw, output);
    } else if (field->source == CTF_ADDRESS_TEXT) {
        output_string(output, "0x");
        output_hex(output, trace_field_integer(field->trace, sample->raw, field->element), 0);
        output_char(output, 0);
    } else {
        struct words chain = worker_chain(worker, sample).words;
        output_u32(output, (uint32_t)chain.count);
        output_bytes(output, chain.data, 8 * chain.count);
    }
}

void ctf_class_encode(const struct ctf_class *class, struct worker *worker,
                      const struct sample *sample, struct output *output)
{
    const struct bytes raw = sample->raw;
    const struct ctf_field *end = class->fields.items + class->fields.count;
    for (const struct ctf_field *field = class->fields.items; field < end; field++) {
        size_t size = types[field->type].size;
        if (field->source == CTF_INTEGER) {
            for (size_t i = field->element, last = i + MAX(field->count, 1); i < last; i++)
                put(output, trace_field_integer(field->trace, raw, i), size);
        } else if (field->source == CTF_COMPUTED) {
            put(output, field->compute(worker, sample, field->trace), size);
        } else {
            encode_other(field, worker, sample, output);
        }
    }
}
