#include "export/pprof_code.h"

#include "base/escape.h"

#define MAPPING_ALIGNMENT 4096

struct place {
    const struct location *location;
    const struct frame_id *frames;
    size_t frame_count;
    uint32_t catalog_index;
};

struct writer {
    struct pprof *pprof;
    const struct frame_table *frames;
    uint32_t *function_of_frame;
    u64_table functions; /* by name and file */
    uint32_t mappings, locations;
};

void pprof_init(struct pprof *pprof)
{
    *pprof = (struct pprof){OUTPUT_MEMORY, OUTPUT_MEMORY, OUTPUT_MEMORY, .escaped = OUTPUT_MEMORY};
    pprof_string(pprof, "");
}

void pprof_deinit(struct pprof *pprof)
{
    output_deinit(&pprof->profile);
    output_deinit(&pprof->message);
    output_deinit(&pprof->detail);
    output_deinit(&pprof->escaped);
    interner_deinit(&pprof->strings);
}

uint32_t pprof_string(struct pprof *pprof, const char *text)
{
    pprof->escaped.size = 0;
    escape_text(&pprof->escaped, text);
    uint32_t known = pprof->strings.count;
    uint32_t id = interner_add_string(&pprof->strings, output_as_string(&pprof->escaped));
    if (id == known)
        protobuf_nest(&pprof->profile, PROFILE_STRING, &pprof->escaped);
    return id;
}

void pprof_write_type(struct pprof *pprof, unsigned field, const char *type, const char *unit)
{
    protobuf_number(&pprof->message, VALUE_TYPE, pprof_string(pprof, type));
    protobuf_number(&pprof->message, VALUE_UNIT, pprof_string(pprof, unit));
    protobuf_nest(&pprof->profile, field, &pprof->message);
}

/* pprof takes the first mapping for the main program. */
static int precedence(const struct image_key *key)
{
    return key->kind == IMAGE_FILE ? strstr(key->name, ".so") != NULL : 2;
}

static int compare_images(const struct image *left, const struct image *right)
{
    if (left == right || !left || !right)
        return COMPARE(!left, !right);
    const struct image_key *a = image_key_of(left), *b = image_key_of(right);
    int order = COMPARE(precedence(a), precedence(b));
    order = order ? order : strcmp(a->path, b->path);
    order = order ? order : memcmp(&a->build_id, &b->build_id, sizeof a->build_id);
    return order ? order : COMPARE(a->anchor_address, b->anchor_address);
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    int order = compare_images(a->location->image, b->location->image);
    order = order ? order : COMPARE(a->location->offset, b->location->offset);
    order = order ? order : COMPARE(a->frame_count, b->frame_count);
    for (size_t i = 0; !order && i < a->frame_count; i++)
        order = COMPARE(a->frames[i].index, b->frames[i].index);
    return order;
}

static uint32_t function_id(struct writer *writer, struct frame_id id)
{
    if (writer->function_of_frame[id.index])
        return writer->function_of_frame[id.index];
    struct pprof *pprof = writer->pprof;
    const struct named_frame *frame = frame_table_get(writer->frames, id);
    uint64_t name = pprof_string(pprof, frame->name);
    uint64_t file = pprof_string(pprof, frame->file ? frame->file : "");
    struct u64_entry *known = u64_table_get(&writer->functions, name << 32 | file);
    if (!known->value) {
        known->value = writer->functions.count;
        /* With a system name that is the same, pprof would cut what looks like C++ parameters. */
        protobuf_number(&pprof->detail, FUNCTION_ID, known->value);
        protobuf_number(&pprof->detail, FUNCTION_NAME, name);
        protobuf_number(&pprof->detail, FUNCTION_FILE, file);
        protobuf_nest(&pprof->profile, PROFILE_FUNCTION, &pprof->detail);
    }
    return writer->function_of_frame[id.index] = (uint32_t)known->value;
}

static void write_location(struct writer *writer, const struct place *place)
{
    struct pprof *pprof = writer->pprof;
    const struct location *location = place->location;
    protobuf_number(&pprof->message, LOCATION_ID, ++writer->locations);
    protobuf_number(&pprof->message, LOCATION_MAPPING, location->image ? writer->mappings : 0);
    protobuf_number(&pprof->message, LOCATION_ADDRESS, location->marker ? 0 : location->offset);
    for (size_t i = 0; i < place->frame_count; i++) {
        const struct named_frame *frame = frame_table_get(writer->frames, place->frames[i]);
        if (frame->unknown)
            continue;
        protobuf_number(&pprof->detail, LINE_FUNCTION, function_id(writer, place->frames[i]));
        protobuf_number(&pprof->detail, LINE_NUMBER, frame->line);
        protobuf_nest(&pprof->message, LOCATION_LINE, &pprof->detail);
    }
    protobuf_nest(&pprof->profile, PROFILE_LOCATION, &pprof->message);
}

/* One mapping serves every process, so a binary is said to lie at its own file offsets. */
static void write_mapping(struct writer *writer, const struct place *places, size_t count)
{
    struct pprof *pprof = writer->pprof;
    const struct image_key *key = image_key_of(places->location->image);
    bool has_functions = false, has_lines = false;
    for (size_t i = 0; i < count; i++) {
        const struct named_frame *frame = frame_table_get(writer->frames, places[i].frames[0]);
        has_functions |= !frame->unknown;
        has_lines |= frame->file != NULL;
    }
    char build_id[BUILD_ID_TEXT_SIZE];
    build_id_format(&key->build_id, build_id);
    uint64_t start = places->location->offset & ~(uint64_t)(MAPPING_ALIGNMENT - 1);
    uint64_t limit = align_up(places[count - 1].location->offset + 1, MAPPING_ALIGNMENT);
    if (key->anchor_address)
        start = MIN(start, key->anchor_address);
    bool in_file = key->kind == IMAGE_FILE || key->kind == IMAGE_VDSO;
    struct output *message = &pprof->message;
    protobuf_number(message, MAPPING_ID, ++writer->mappings);
    protobuf_number(message, MAPPING_START, start);
    protobuf_number(message, MAPPING_LIMIT, limit ? limit : UINT64_MAX);
    protobuf_number(message, MAPPING_OFFSET, in_file ? start : 0);
    protobuf_number(message, MAPPING_FILE, pprof_string(pprof, key->path));
    protobuf_number(message, MAPPING_BUILD_ID, pprof_string(pprof, build_id));
    protobuf_number(message, MAPPING_HAS_FUNCTIONS, has_functions);
    for (unsigned field = MAPPING_HAS_FILES; field <= MAPPING_HAS_INLINES; field++)
        protobuf_number(message, field, has_lines);
    protobuf_nest(&pprof->profile, PROFILE_MAPPING, message);
}

void pprof_write_code(struct pprof *pprof, const struct catalog *catalog,
                      const struct frame_table *frames, uint32_t *ids)
{
    AUTO_VECTOR VECTOR(struct place) list = {0};
    for (uint32_t index = 0; index < frames->location_count; index++) {
        struct location_id id = {index};
        struct place place = {catalog_location(catalog, id), .catalog_index = index};
        place.frames = frame_table_expand(frames, id, &place.frame_count);
        if (ids[index])
            vector_push(&list, place);
    }
    vector_sort(&list, compare_places);

    const struct place *places = list.items;
    struct writer writer = {pprof, frames, xcalloc(frames->frames.count, sizeof(uint32_t))};
    for (size_t start = 0, end = 0; start < list.count; start = end) {
        const struct image *image = places[start].location->image;
        while (++end < list.count && !compare_images(image, places[end].location->image))
            continue;
        if (image)
            write_mapping(&writer, places + start, end - start);
        for (size_t i = start; i < end; i++) {
            if (i == start || compare_places(&places[i - 1], &places[i]))
                write_location(&writer, &places[i]);
            ids[places[i].catalog_index] = writer.locations;
        }
    }
    free(writer.function_of_frame);
    table_deinit(&writer.functions);
}
