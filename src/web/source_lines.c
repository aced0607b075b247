#include "web/source_lines.h"

#include "analysis/annotate/source_files.h"
#include "image/code.h"

/* Generated code may have all of a program on one line. */
#define LONGEST_LINE 400

static bool *find_used_frames(const struct numbering *numbering)
{
    bool *used =
        xcalloc(numbering->frames.frames.count + numbering->span_frames.count, sizeof *used);
    vector_for_each (path, &numbering->paths) {
        used[path->own] = true;
        for (uint32_t i = 0; i < path->depth; i++)
            used[path->frames[i]] = true;
    }
    return used;
}

/* For each frame, when its newest binary was built; 0 if that is unknown. */
static int64_t *find_build_times(const struct frame_table *frames, const struct catalog *catalog)
{
    int64_t *built = xcalloc(frames->frames.count, sizeof *built);
    AUTO_TABLE u64_table images = {0}; /* to that time, plus 1 */
    for (struct location_id id = {0}; id.index < frames->location_count; id.index++) {
        struct image *image = catalog_location(catalog, id)->image;
        struct u64_entry *known = u64_table_get(&images, (uintptr_t)image);
        if (!known->value)
            known->value = 1 + (image ? (uint64_t)image_built_by(image) : 0);
        size_t count;
        const struct frame_id *expansion = frame_table_expand(frames, id, &count);
        for (size_t i = 0; i < count; i++)
            built[expansion[i].index] = MAX(built[expansion[i].index], (int64_t)known->value - 1);
    }
    return built;
}

static void put_line(struct json *json, uint32_t index, const struct named_frame *frame,
                     const struct source_file *file, size_t file_number)
{
    const char *text = frame->line <= file->lines.count ? file->lines.items[frame->line - 1] : "";
    text += strspn(text, " \t");
    json_begin_array(json, NULL);
    json_unsigned(json, NULL, index);
    json_unsigned(json, NULL, file_number);
    json_unsigned(json, NULL, frame->line);
    json_string_bytes(json, NULL, text, strnlen(text, LONGEST_LINE));
    json_end_array(json);
}

void source_lines_write(struct json *json, const struct numbering *numbering,
                        const struct catalog *catalog)
{
    const struct frame_table *frames = &numbering->frames;
    CLEANUP(source_files_deinit)
    struct source_files files = {.places.root = catalog->image_options.symfs};
    AUTO_FREE bool *used = find_used_frames(numbering);
    AUTO_FREE int64_t *built = find_build_times(frames, catalog);
    AUTO_VECTOR VECTOR(bool) is_newer = {0};
    json_begin_array(json, "lines");
    for (uint32_t i = 0; i < frames->frames.count; i++) {
        const struct named_frame *frame = &frames->frames.items[i];
        if (!used[i] || !frame->file || !frame->line)
            continue;
        const struct source_file *file = source_files_get(&files, frame->file);
        size_t number = (size_t)(file - files.list.items);
        vector_extend(&is_newer, number + 1);
        is_newer.items[number] |= built[i] && file->modified > built[i];
        put_line(json, i, frame, file, number);
    }
    json_end_array(json);
    json_begin_array(json, "files");
    for (size_t i = 0; i < files.list.count; i++) {
        json_begin_array(json, NULL);
        json_string(json, NULL, files.list.items[i].path);
        json_string(json, NULL,
                    files.list.items[i].problem
                        ?: is_newer.items[i]
                           ? "it is newer than the binary, so its lines may not match"
                           : "");
        json_end_array(json);
    }
    json_end_array(json);
}
