#include "export/ctf/ctf_streams.h"

#include <errno.h>
#include <fcntl.h>

#include "base/cursor.h"
#include "base/file.h"

#define CTF_MAGIC 0xc1fc1fc1
/* The other streams are opened for each packet, so that any number fit under `ulimit -n`. */
#define MOST_OPEN_FILES 4

struct __attribute__((packed)) packet_header {
    uint32_t magic, stream_id;
    uint64_t begin, end, content_bits, packet_bits, discarded;
    uint32_t cpu;
};

void ctf_streams_declare(struct output *metadata, const char *clock, const char *context)
{
    output_string(metadata, "trace {\n"
                            "\tmajor = 1;\n"
                            "\tminor = 8;\n"
                            "\tbyte_order = le;\n"
                            "\tpacket.header := struct { uint32_t magic; uint32_t stream_id; };\n"
                            "};\n\n");
    AUTO_FREE char *time =
        xasprintf("integer { size = 64; align = 8; signed = false; map = clock.%s.value; }", clock);
    output_printf(metadata,
                  "stream {\n"
                  "\tid = 0;\n"
                  "\tevent.header := struct {\n"
                  "\t\tuint32_t id;\n"
                  "\t\t%s timestamp;\n"
                  "\t};\n"
                  "\tpacket.context := struct {\n"
                  "\t\t%s timestamp_begin;\n"
                  "\t\t%s timestamp_end;\n"
                  "\t\tuint64_t content_size;\n"
                  "\t\tuint64_t packet_size;\n"
                  "\t\tuint64_t events_discarded;\n"
                  "\t\tuint32_t cpu_id;\n"
                  "\t};\n",
                  time, time, time);
    if (context)
        output_printf(metadata, "\tevent.context := struct { %s };\n", context);
    output_string(metadata, "};\n");
}

void ctf_packet_start(struct ctf_packet *packet, uint32_t cpu, uint64_t time)
{
    /* Otherwise each of many reused packets would come to keep the size of the largest. */
    if (packet->data.capacity / 8 > packet->data.size)
        ctf_packet_deinit(packet);
    packet->data.fd = -1;
    packet->data.size = packet->events.count = 0;
    *packet = (struct ctf_packet){packet->data, packet->events, cpu, time, time};
    output_repeat(&packet->data, 0, sizeof(struct packet_header));
}

void ctf_packet_deinit(struct ctf_packet *packet)
{
    output_deinit(&packet->data);
    vector_deinit(&packet->events);
    *packet = (struct ctf_packet){0};
}

void ctf_packet_repeat_event(struct ctf_packet *packet, uint32_t id)
{
    size_t start = *vector_last(&packet->events), size = packet->data.size - start;
    vector_push(&packet->events, (uint32_t)packet->data.size);
    char *copy = output_reserve(&packet->data, size);
    memcpy(copy, packet->data.data + start, size);
    memcpy(copy, &id, sizeof id);
    packet->data.size += size;
}

/* Readers give up on a stream whose time goes back. */
static void keep_order(struct ctf_streams *streams, struct ctf_packet *packet, uint64_t earliest)
{
    if (!packet->disordered && packet->first >= earliest)
        return;
    packet->first = MAX(packet->first, earliest);
    packet->last = MAX(packet->last, earliest);
    vector_for_each (start, &packet->events) {
        char *place = packet->data.data + *start + sizeof(uint32_t);
        uint64_t time = load_u64((const uint8_t *)place, false);
        streams->delayed += time && time < earliest;
        earliest = MAX(earliest, time);
        memcpy(place, &earliest, sizeof earliest);
    }
}

static int close_stream(struct ctf_streams *streams, struct ctf_stream *stream)
{
    if (!stream->is_open)
        return 0;
    stream->is_open = false;
    streams->open_files--;
    return close(stream->fd) ? errno : 0;
}

static struct error *write_error(int number, const struct ctf_stream *stream)
{
    return error_system(number, "cannot write the stream of CPU %" PRIu64, stream->key);
}

static struct error *write_packet(struct ctf_streams *streams, struct ctf_stream *stream,
                                  struct ctf_packet *packet)
{
    keep_order(streams, packet, stream->last);
    if (!stream->exists)
        packet->first = MIN(packet->first, streams->first);
    stream->last = packet->last;
    streams->last = MAX(streams->last, packet->last);
    stream->lost += packet->lost;
    uint64_t bits = 8 * (uint64_t)packet->data.size;
    struct packet_header header = {CTF_MAGIC, 0,    packet->first, packet->last,
                                   bits,      bits, stream->lost,  packet->cpu};
    memcpy(packet->data.data, &header, sizeof header);
    if (!stream->is_open) {
        AUTO_FREE char *path = xasprintf("%s%" PRIu32, streams->prefix, packet->cpu);
        stream->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        if (stream->fd < 0)
            return write_error(errno, stream);
        stream->exists = stream->is_open = true;
        streams->open_files++;
    }
    int failure = write_fully(stream->fd, packet->data.data, packet->data.size);
    if (!failure && streams->open_files > MOST_OPEN_FILES)
        failure = close_stream(streams, stream);
    return failure ? write_error(failure, stream) : NULL;
}

struct error *ctf_streams_append(struct ctf_streams *streams, struct ctf_packet *packet)
{
    if (!streams->list.count)
        streams->first = packet->first;
    struct ctf_stream *stream = table_get(&streams->list, &(uint64_t){packet->cpu});
    /* Readers count losses from one packet to the next, so the first must have none. */
    if (packet->lost && !stream->exists) {
        CLEANUP(ctf_packet_deinit) struct ctf_packet empty = {0};
        ctf_packet_start(&empty, packet->cpu, packet->first);
        TRY(write_packet(streams, stream, &empty));
    }
    return write_packet(streams, stream, packet);
}

struct error *ctf_streams_append_loss(struct ctf_streams *streams, uint32_t cpu, uint64_t time,
                                      uint64_t lost)
{
    CLEANUP(ctf_packet_deinit) struct ctf_packet packet = {0};
    ctf_packet_start(&packet, cpu, time);
    packet.lost = lost;
    return ctf_streams_append(streams, &packet);
}

struct error *ctf_streams_close(struct ctf_streams *streams)
{
    vector_for_each (stream, &streams->list) {
        if (stream->last < streams->last)
            TRY(ctf_streams_append_loss(streams, (uint32_t)stream->key, streams->last, 0));
        int failure = close_stream(streams, stream);
        if (failure)
            return write_error(failure, stream);
    }
    return NULL;
}

void ctf_streams_deinit(struct ctf_streams *streams)
{
    vector_for_each (stream, &streams->list)
        close_stream(streams, stream);
    table_deinit(&streams->list);
    free(TAKE(streams->prefix));
}
