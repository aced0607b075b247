#include "perfdata/sections.h"

#include "event/side_record.h"
#include "perfdata/encode.h"

struct error *sections_init(struct sections *sections, struct bytes description)
{
    for (size_t i = 0; i < FEATURE_END; i++)
        sections->features[i] = OUTPUT_MEMORY;
    recording_info_init(&sections->info, false);
    struct cursor cursor = cursor_make(description.data, description.size, false);
    while (cursor_left(&cursor)) {
        struct record record = record_at(cursor.at, false);
        struct cursor body = record_body(record, false);
        cursor_take(&cursor, record.size);
        if (record.type == RECORD_TRACING_DATA) {
            uint32_t size = cursor_u32(&body);
            output_bytes(&sections->features[FEATURE_TRACING_DATA], cursor_take(&cursor, size),
                         size);
            continue;
        }
        TRY(recording_info_add_record(&sections->info, record));
        if (record.type == RECORD_BUILD_ID)
            output_bytes(&sections->features[FEATURE_BUILD_ID], record.data, record.size);
        uint64_t feature = record.type == RECORD_FEATURE ? cursor_u64(&body) : 0;
        if (feature && feature < FEATURE_END)
            output_bytes(&sections->features[feature], body.at, cursor_left(&body));
    }
    return NULL;
}

void sections_note_mapping(struct sections *sections, struct record record)
{
    struct side_record side;
    if (!side_record_decode(&side, &sections->info.events, record) || !side.mmap.build_id.size)
        return;
    struct build_id id = {(uint8_t)side.mmap.build_id.size};
    memcpy(id.bytes, side.mmap.build_id.data, id.size);
    uint32_t index = interner_add_string(&sections->paths, side.mmap.path);
    if (index == sections->build_ids.count)
        vector_push(&sections->build_ids, id);
    else if (!build_id_equal(&sections->build_ids.items[index], &id))
        sections->build_ids.items[index].size = 0;
}

static void describe_events(const struct event_table *events, struct output *output)
{
    output_u32(output, (uint32_t)events->list.count);
    output_u32(output, WRITTEN_ATTR_SIZE);
    vector_for_each (event, &events->list) {
        output_bytes(output, &(*event)->attr, WRITTEN_ATTR_SIZE);
        output_u32(output, (uint32_t)(*event)->ids.count);
        encode_string(output, (*event)->name);
        output_bytes(output, (*event)->ids.items, (*event)->ids.count * 8);
    }
}

/* `output` is, or will be, at `offset` in the file. */
static void write_pending(struct sections *sections, uint64_t offset, struct output *output)
{
    for (size_t i = 0; i < FEATURE_END; i++) {
        struct output *feature = &sections->features[i];
        if (!feature->size)
            continue;
        sections->places[i] = (struct file_section){offset + output->size, feature->size};
        output_bytes(output, feature->data, feature->size);
        /* That one grows, and is written again at the end. */
        if (i != FEATURE_BUILD_ID)
            feature->size = 0;
    }
}

static void write_table(const struct sections *sections, struct file_header *header,
                        struct output *output)
{
    header->features[0] = 0;
    for (size_t i = 0; i < FEATURE_END; i++) {
        if (!sections->places[i].size)
            continue;
        header->features[0] |= UINT64_C(1) << i;
        output_bytes(output, &sections->places[i], sizeof(struct file_section));
    }
}

void sections_write_events(struct sections *sections, struct file_header *header,
                           struct output *output)
{
    uint64_t ids_at = output->size;
    vector_for_each (event, &sections->info.events.list)
        output_bytes(output, (*event)->ids.items, (*event)->ids.count * 8);
    header->attr_size = WRITTEN_ATTR_SIZE + sizeof(struct file_section);
    header->attrs =
        (struct file_section){output->size, header->attr_size * sections->info.events.list.count};
    vector_for_each (event, &sections->info.events.list) {
        output_bytes(output, &(*event)->attr, WRITTEN_ATTR_SIZE);
        output_u64(output, ids_at);
        output_u64(output, (*event)->ids.count * 8);
        ids_at += (*event)->ids.count * 8;
    }
    describe_events(&sections->info.events, &sections->features[FEATURE_EVENT_DESC]);
    write_pending(sections, 0, output);
    output_repeat(output, '\0', (long)(align_up(output->size, 8) - output->size));
}

void sections_write_interim_table(const struct sections *sections, struct file_header *header,
                                  struct output *output)
{
    /* The record's header and tag stand where the entry of feature 0 would, which no reader uses.
     */
    size_t start = record_begin(output, EXTENSION_RECORD, 0);
    output_bytes(output, INTERIM_TABLE_TAG, 8);
    write_table(sections, header, output);
    header->features[0] |= 1;
    record_end(output, start);
}

void sections_write_features(struct sections *sections, struct file_header *header,
                             struct output *output)
{
    struct output *features = sections->features;
    for (uint32_t i = 0; i < sections->build_ids.count; i++) {
        if (sections->build_ids.items[i].size)
            encode_build_id(&features[FEATURE_BUILD_ID], interner_string(&sections->paths, i),
                            &sections->build_ids.items[i], false);
    }
    output_u64(&features[FEATURE_SAMPLE_TIME], sections->first_time);
    output_u64(&features[FEATURE_SAMPLE_TIME], sections->last_time);

    uint64_t at = header->data.offset + header->data.size;
    for (size_t i = 0; i < FEATURE_END; i++)
        at += features[i].size || sections->places[i].size ? sizeof(struct file_section) : 0;
    AUTO_OUTPUT struct output contents = OUTPUT_MEMORY;
    write_pending(sections, at, &contents);
    write_table(sections, header, output);
    output_bytes(output, contents.data, contents.size);
}

void sections_deinit(struct sections *sections)
{
    recording_info_deinit(&sections->info);
    for (size_t i = 0; i < FEATURE_END; i++)
        output_deinit(&sections->features[i]);
    interner_deinit(&sections->paths);
    vector_deinit(&sections->build_ids);
}
