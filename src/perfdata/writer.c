#include "perfdata/writer.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#include "event/side_record.h"
#include "perfdata/encode.h"

/* Damage costs a whole block, so they are half of the most that the format allows. */
#define USUAL_BLOCK ((size_t)32 << 10)
/* Each COMPRESSED record is a zstd frame of whole records, so that damage stays within it. */
#define COMPRESSION_INPUT ((size_t)60 << 10)
#define COMPRESSION_VERSION 0 /* hotspot reads no other */
#define COMPRESSION_ZSTD 1
/* perf decompresses each record into a buffer of the size that the header states. */
#define STATED_BUFFER_SIZE (1u << 20)

static uint64_t position(const struct writer *writer)
{
    return writer->output->flushed + writer->output->size;
}

uint64_t writer_size(const struct writer *writer)
{
    return position(writer) + writer->block.size + writer->plain.size / 4;
}

static void seal_block(struct writer *writer, uint32_t flags)
{
    struct output *block = &writer->block;
    if (!block->size)
        return;
    const size_t covered_from = sizeof(struct extension_header) + sizeof(uint64_t);
    struct seal seal = {0, position(writer), writer->samples_sealed,
                        (uint32_t)(block->size - SEAL_RECORD_SIZE), flags};
    memcpy(block->data + sizeof(struct extension_header), &seal, sizeof seal);
    seal.checksum = hash_bytes(block->data + covered_from, block->size - covered_from);
    memcpy(block->data + sizeof(struct extension_header), &seal, sizeof seal);
    output_bytes(writer->output, block->data, block->size);
    block->size = 0;
    writer->samples_sealed += writer->samples_in_block;
    writer->samples_in_block = 0;
}

/* The block, ready to take `size` more bytes. */
static struct output *block_for(struct writer *writer, size_t size)
{
    if (writer->block.size + size > USUAL_BLOCK)
        seal_block(writer, 0);
    if (!writer->block.size)
        encode_extension(&writer->block, EXTENSION_SEAL, &(struct seal){0}, sizeof(struct seal));
    return &writer->block;
}

static void compress_pending(struct writer *writer)
{
    struct output *plain = &writer->plain;
    if (!plain->size)
        return;
    uint8_t packed[RECORD_LARGEST - RECORD_HEADER_SIZE];
    size_t size = ZSTD_compressCCtx(writer->compressor, packed, sizeof packed, plain->data,
                                    plain->size, writer->level);
    if (ZSTD_isError(size) || size + RECORD_HEADER_SIZE >= plain->size) {
        output_bytes(block_for(writer, plain->size), plain->data, plain->size);
    } else {
        struct perf_event_header header = {RECORD_COMPRESSED, 0,
                                           (uint16_t)(RECORD_HEADER_SIZE + size)};
        output_bytes(block_for(writer, header.size), &header, sizeof header);
        output_bytes(&writer->block, packed, size);
    }
    writer->samples_in_block = writer->samples - writer->samples_sealed;
    plain->size = 0;
}

void writer_add(struct writer *writer, struct record record)
{
    bool compresses = writer->compressor && record.type != RECORD_FINISHED_ROUND;
    if (writer->compressor && (!compresses || writer->plain.size + record.size > COMPRESSION_INPUT))
        compress_pending(writer);
    output_bytes(compresses ? &writer->plain : block_for(writer, record.size), record.data,
                 record.size);
    writer->raw_bytes += record.size;
    struct sections *sections = &writer->sections;
    if (LIKELY(record.type == PERF_RECORD_SAMPLE)) {
        uint64_t time = record_time(&sections->info.events, record);
        sections->first_time = writer->samples ? MIN(sections->first_time, time) : time;
        sections->last_time = MAX(sections->last_time, time);
        writer->samples++;
        writer->samples_in_block += !compresses;
    } else if (record.type == PERF_RECORD_MMAP2 && !writer->is_pipe) {
        sections_note_mapping(sections, record);
    }
}

static void add_extension(struct writer *writer, enum extension_kind kind, const void *payload,
                          size_t size)
{
    encode_extension(block_for(writer, sizeof(struct extension_header) + size), kind, payload,
                     size);
}

static void describe_compression(struct output *description, int level)
{
    const uint32_t fields[] = {COMPRESSION_VERSION, COMPRESSION_ZSTD, (uint32_t)level, 1,
                               STATED_BUFFER_SIZE};
    size_t start = record_begin(description, RECORD_FEATURE, 0);
    output_u64(description, FEATURE_COMPRESSED);
    output_bytes(description, fields, sizeof fields);
    record_end(description, start);
}

/* Everything before the first seal. Gives its checksum. */
static uint64_t write_prefix(struct writer *writer, struct bytes description)
{
    AUTO_OUTPUT struct output prefix = OUTPUT_MEMORY;
    struct file_header *header = &writer->header;
    *header = (struct file_header){FILE_MAGIC, writer->is_pipe ? PIPE_HEADER_SIZE : sizeof *header};
    output_repeat(&prefix, '\0', (long)header->size);
    if (writer->is_pipe)
        output_bytes(&prefix, description.data, description.size);
    else
        sections_write_events(&writer->sections, header, &prefix);
    header->data.offset = prefix.size;
    memcpy(prefix.data, header, header->size);
    output_bytes(writer->output, prefix.data, prefix.size);
    size_t skipped = writer->is_pipe ? 0 : sizeof *header;
    return hash_bytes(prefix.data + skipped, prefix.size - skipped);
}

struct error *writer_init(struct writer *writer, struct output *output, bool is_pipe,
                          struct bytes description, int level)
{
    *writer = (struct writer){.output = output,
                              .is_pipe = is_pipe,
                              .block = OUTPUT_MEMORY,
                              .plain = OUTPUT_MEMORY,
                              .level = level};
    AUTO_OUTPUT struct output whole = OUTPUT_MEMORY;
    output_bytes(&whole, description.data, description.size);
    if (level) {
        describe_compression(&whole, level);
        writer->compressor = ZSTD_createCCtx();
        if (!writer->compressor)
            memory_exhausted(COMPRESSION_INPUT);
    }
    description = output_contents(&whole);
    TRY(sections_init(&writer->sections, description));
    struct preamble_end end = {description.size, write_prefix(writer, description)};
    for (size_t at = 0; at < description.size; at += EXTENSION_LARGEST_PAYLOAD)
        add_extension(writer, EXTENSION_PREAMBLE, description.data + at,
                      MIN(description.size - at, EXTENSION_LARGEST_PAYLOAD));
    add_extension(writer, EXTENSION_PREAMBLE_END, &end, sizeof end);
    seal_block(writer, 0);
    return NULL;
}

static struct error *write_header(const struct writer *writer)
{
    if (writer->is_pipe || pwrite(writer->output->fd, &writer->header, sizeof writer->header, 0) ==
                               sizeof writer->header)
        return NULL;
    return error_system(errno, "cannot write to %s", writer->output->name);
}

struct error *writer_flush(struct writer *writer)
{
    compress_pending(writer);
    /* With the size kept up to date, perf too can read what a killed recorder left. */
    if (!writer->is_pipe && (writer->block.size || !writer->header.data.size)) {
        struct output *block = block_for(writer, sizeof writer->sections.places);
        writer->header.data.size = position(writer) + block->size - writer->header.data.offset;
        sections_write_interim_table(&writer->sections, &writer->header, block);
    }
    seal_block(writer, 0);
    TRY(output_flush(writer->output));
    return write_header(writer);
}

struct error *writer_finish(struct writer *writer)
{
    compress_pending(writer);
    seal_block(writer, 0);
    AUTO_OUTPUT struct output trailer = OUTPUT_MEMORY;
    struct output *block = block_for(writer, 0);
    if (!writer->is_pipe) {
        struct file_header *header = &writer->header;
        _Static_assert(sizeof(struct extension_header) + sizeof(struct ending) <=
                           EXTENSION_SMALLEST,
                       "the ending is padded");
        header->data.size =
            position(writer) + block->size + EXTENSION_SMALLEST - header->data.offset;
        sections_write_features(&writer->sections, header, &trailer);
        struct ending ending = {hash_bytes(header, sizeof *header),
                                hash_bytes(trailer.data, trailer.size), trailer.size};
        encode_extension(block, EXTENSION_ENDING, &ending, sizeof ending);
    }
    seal_block(writer, SEAL_IS_LAST);
    output_bytes(writer->output, trailer.data, trailer.size);
    TRY(output_flush(writer->output));
    return write_header(writer);
}

void writer_deinit(struct writer *writer)
{
    sections_deinit(&writer->sections);
    output_deinit(&writer->block);
    output_deinit(&writer->plain);
    ZSTD_freeCCtx(writer->compressor);
    *writer = (struct writer){0};
}
