#include "web/page.h"

#define ZLIB_CONST
#include <zlib.h>

#include "analysis/diff/frame_match.h"
#include "analysis/profile/caveats.h"
#include "web/assets.h"
#include "web/baseline.h"
#include "web/payload.h"

/* A cell takes 2 to 6 bytes of the file, and the page scans all of them for each filter. */
#define MOST_PAGE_CELLS 500000
#define DEFLATE_LEVEL 5

static void output_base64(struct output *output, const uint8_t *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t present = MIN(size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < present; i++)
            bits |= (uint32_t)data[at + i] << (16 - 8 * i);
        char group[] = "====";
        for (size_t i = 0; i <= present; i++)
            group[i] = digits[bits >> (18 - 6 * i) & 63];
        output_bytes(output, group, 4);
    }
}

/* As base64 nothing from the recording can end the element. */
static struct error *put_block(struct output *output, const char *id, const struct output *block)
{
    uLongf size = compressBound(block->size);
    AUTO_FREE uint8_t *deflated = xmalloc(size);
    int result = compress2(deflated, &size, (const Bytef *)block->data, block->size, DEFLATE_LEVEL);
    if (result != Z_OK)
        return error_create("cannot compress the page's data: %s", zError(result));
    output_printf(output, "<script type=\"application/octet-stream\" id=\"%s\">", id);
    output_base64(output, deflated, size);
    output_string(output, "</script>\n");
    return NULL;
}

static void warn(const struct slices *data, const struct frame_table *frames)
{
    bool names_matter = false;
    vector_for_each (event, &data->of_samples.profile.events)
        names_matter |= event->has_stacks || !(event->is_tracepoint || event->is_dummy);
    profile_warn_of_caveats(&data->of_samples.profile, names_matter ? frames : NULL);
    if (!grid_size(&data->grid))
        warn_of_emptiness(data->recording->catalog->warnings, "there are no samples to show",
                          "record for longer or at a higher -F, or widen the filters");
}

struct job {
    const struct web_page_options *options;
    struct output *output;
    struct baseline baseline;
};

static struct error *write_recording(void *context, struct recording *recording)
{
    struct job *job = context;
    const struct web_page_options *options = job->options;
    struct output *output = job->output;
    CLEANUP(slices_deinit) struct slices data = {0};
    TRY(slices_read(&data, recording, options->filter, &options->spans));
    if (options->base->count)
        TRY(baseline_add(&job->baseline, &data));
    CLEANUP(numbering_deinit) struct numbering numbering;
    numbering_init(&numbering, &data,
                   (options->no_inline ? 0 : FRAMES_INLINED) |
                       (options->sources ? FRAMES_LINES : 0));
    AUTO_VECTOR struct renamings renamings = {0};
    if (options->base->count)
        frames_match(&numbering.frames, &job->baseline.of_samples.profile, &data.of_samples.profile,
                     true, &renamings);
    grid_fit(&data.grid, MOST_PAGE_CELLS);
    warn(&data, &numbering.frames);

    AUTO_OUTPUT struct output description = OUTPUT_MEMORY;
    AUTO_OUTPUT struct output columns = OUTPUT_MEMORY;
    payload_write(&data, &numbering, options, &description, &columns);
    output_string(output, web_page_start);
    TRY(put_block(output, "description", &description));
    TRY(put_block(output, "columns", &columns));
    output_string(output, web_page_end);
    return NULL;
}

struct error *web_page_write(struct recording_set recordings,
                             const struct web_page_options *options, struct output *output)
{
    struct job job = {options, output};
    struct recording_set bases = recordings;
    bases.paths = options->base;
    struct error *error = baseline_read(&job.baseline, bases, options->filter, &options->spans)
                              ?: recordings_for_each(recordings, write_recording, &job);
    baseline_deinit(&job.baseline);
    return error;
}
