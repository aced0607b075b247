/* A kind of CTF event. One list of fields gives both its declaration and its encoding, so the two
 * cannot disagree. Once described, a class is safe across threads. */
#pragma once

#include "pipeline/workers/worker.h"
#include "tracepoint/format.h"

enum ctf_source {
    CTF_BY_HAND,      /* declared only; its writer encodes it */
    CTF_INTEGER,      /* `count` elements of `trace` from `element` on */
    CTF_STRING,       /* `trace` */
    CTF_SEQUENCE,     /* `trace`, or without one the raw data, after its length */
    CTF_COMPUTED,     /* `compute` */
    CTF_ADDRESS_TEXT, /* an element of `trace` as a string, in hexadecimal */
    CTF_CHAIN,        /* the call chain, after its length */
};

enum ctf_type {
    CTF_U8,
    CTF_U32,
    CTF_S32,
    CTF_U64,
    CTF_S64,
    CTF_HEX32,
    CTF_HEX64,
    CTF_TEXT,
};

struct ctf_field {
    const char *name;
    enum ctf_type type;
    enum ctf_source source;
    const struct trace_field *trace;
    uint64_t (*compute)(struct worker *worker, const struct sample *sample,
                        const struct trace_field *trace);
    uint32_t element;
    uint32_t count;          /* of an array; 0 for a single value */
    const char *length_name; /* of a sequence or a chain */
};

struct ctf_class {
    uint32_t id;
    const char *name;
    const char *alias; /* if set, each event is written again under this name, with the next id */
    bool underscores;  /* before each field's name, as LTTng has them */
    /* If set, this field's value picks one of `variant_count` classes, whose ids follow. */
    const struct trace_field *selector;
    uint32_t variant_count;
    /* For its counter in another event's sample; NULL if that needs no class of its own. */
    const struct ctf_class *as_member;
    VECTOR(struct ctf_field) fields;
    struct interner names;
    struct arena arena;
};

/* Copies the field, under a name that is an identifier and new to the class. */
void ctf_class_add(struct ctf_class *class, struct ctf_field field);
/* The field that perf makes of a tracepoint's. */
struct ctf_field ctf_field_of(const struct trace_field *trace);
/* perf_ip, perf_tid and whatever else the event's samples hold, but their chain. */
void ctf_class_add_sample_fields(struct ctf_class *class, const struct event_desc *event);
/* Adds nothing if the event has no stacks. */
void ctf_class_add_chain(struct ctf_class *class, const struct event_desc *event);
void ctf_class_deinit(struct ctf_class *class);

/* Appends the declarations of the types that classes use, and of one class. */
void ctf_declare_types(struct output *metadata);
void ctf_class_declare(const struct ctf_class *class, struct output *metadata);
/* A string of the metadata, with its quotes. */
void ctf_quote(struct output *metadata, const char *text);

void ctf_class_encode(const struct ctf_class *class, struct worker *worker,
                      const struct sample *sample, struct output *output);
void ctf_encode_text(struct output *output, const char *text, size_t size);
