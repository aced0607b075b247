#include "export/format.h"
#include "web/page.h"

static struct error *write_page(const struct export_job *job)
{
    const struct export_options *given = job->options;
    struct web_page_options options = {
        .filter = job->filter,
        .title = given->title,
        .base = &given->base,
        .spans = {.presets[PRESET_LOCKS] = given->locks,
                  .begin = given->begin,
                  .end = given->end,
                  .key = given->key},
        .no_inline = given->no_inline,
        .arguments = given->arguments,
        .sources = given->sources,
    };
    TRY(span_choice_check(&options.spans));
    return web_page_write(job->recordings, &options, job->output);
}

const struct export_format html_format = {
    .name = "html",
    .summary = "One web page with a flame graph, call trees, spans and a timeline",
    .shape = EXPORT_TEXT,
    .options = EXPORT_TITLE | EXPORT_WEIGHT | EXPORT_NO_INLINE | EXPORT_OPEN | EXPORT_LOCKS |
               EXPORT_PAIR | EXPORT_BASE | EXPORT_SOURCES,
    .write = write_page,
};
