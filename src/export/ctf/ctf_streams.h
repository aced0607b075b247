/* The binary files of a CTF trace: one for each CPU, each a series of packets. Any thread may fill
 * packets of its own; one at a time appends them. */
#pragma once

#include "base/output.h"
#include "base/table.h"
#include "base/vector.h"

/* Readers add the clock's offset to a time, and refuse a sum beyond 63 bits. */
#define CTF_LATEST_TIME (UINT64_C(1) << 62)

/* Zeroed is ready for ctf_packet_start. */
struct ctf_packet {
    struct output data;
    VECTOR(uint32_t) events; /* where each starts */
    uint32_t cpu;
    uint64_t first, last; /* times */
    bool disordered;
    uint64_t lost; /* events, since the packet before */
};

struct ctf_stream {
    uint64_t key; /* the CPU */
    uint64_t last, lost;
    bool exists, is_open;
    int fd;
};

struct ctf_streams {
    char *prefix; /* owned; a file's path without its CPU */
    TABLE(struct ctf_stream) list;
    size_t open_files;
    /* Every stream spans all of these times, because readers may drop what lies outside any one. */
    uint64_t first, last;
    uint64_t delayed; /* events that came too late for their own time */
};

/* The metadata's declarations of what this file writes. `context` is that of each event. */
void ctf_streams_declare(struct output *metadata, const char *clock, const char *context);

void ctf_packet_start(struct ctf_packet *packet, uint32_t cpu, uint64_t time);
void ctf_packet_deinit(struct ctf_packet *packet);

/* Writes an event's header. Its context and fields follow in `data`. */
static inline void ctf_packet_begin_event(struct ctf_packet *packet, uint32_t id, uint64_t time)
{
    packet->disordered |= time < packet->last;
    packet->last = MAX(packet->last, time);
    vector_push(&packet->events, (uint32_t)packet->data.size);
    output_u32(&packet->data, id);
    output_u64(&packet->data, time);
}

/* Writes the last event again under another id. */
void ctf_packet_repeat_event(struct ctf_packet *packet, uint32_t id);

MUST_CHECK struct error *ctf_streams_append(struct ctf_streams *streams, struct ctf_packet *packet);
/* A packet without events, which reports lost ones. */
MUST_CHECK struct error *ctf_streams_append_loss(struct ctf_streams *streams, uint32_t cpu,
                                                 uint64_t time, uint64_t lost);
MUST_CHECK struct error *ctf_streams_close(struct ctf_streams *streams);
void ctf_streams_deinit(struct ctf_streams *streams);
