#include "export/flame.h"
#include "export/names.h"

static struct error *write_folded(const struct export_job *job)
{
    CLEANUP(flame_deinit) struct flame flame = {0};
    TRY(flame_build(&flame, job, false));
    AUTO_OUTPUT struct output names = OUTPUT_MEMORY;
    AUTO_FREE size_t *starts = xcalloc(flame.words.count + 1, sizeof *starts);
    for (size_t i = 0; i < flame.words.count; i++) {
        write_folded_name(&names, flame.words.items[i].name);
        output_char(&names, ';');
        starts[i + 1] = names.size;
    }
    vector_for_each (line, &flame.lines) {
        for (size_t i = 0; i < line->length; i++) {
            const size_t *start = &starts[line->words[i]];
            output_bytes(job->output, names.data + *start,
                         start[1] - *start - (i + 1 == line->length));
        }
        output_char(job->output, ' ');
        output_unsigned(job->output, line->weight, 0);
        output_char(job->output, '\n');
    }
    return NULL;
}

const struct export_format folded_format = {
    .name = "folded",
    .summary = "A line for each stack, for FlameGraph, inferno and speedscope",
    .merges = true,
    .options = EXPORT_EVENT | EXPORT_COUNT | EXPORT_WEIGHT | EXPORT_SPANS | EXPORT_NO_INLINE |
               EXPORT_MAX_STACK,
    .write = write_folded,
};
