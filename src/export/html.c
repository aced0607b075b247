#include "export/format.h"
#include "web/page.h"

static struct error *write_recording(void *context, struct recording *recording)
{
    const struct export_job *job = context;
    struct web_page_options options = {job->filter, job->options->title, job->options->no_inline,
                                       job->options->locks};
    return web_page_write(recording, &options, job->output);
}

static struct error *write_page(const struct export_job *job)
{
    return recordings_for_each(job->recordings, write_recording, (void *)job);
}

const struct export_format html_format = {
    .name = "html",
    .summary = "One web page with a flame graph, call trees, spans and a timeline",
    .shape = EXPORT_TEXT,
    .options = EXPORT_TITLE | EXPORT_WEIGHT | EXPORT_NO_INLINE | EXPORT_OPEN | EXPORT_LOCKS,
    .write = write_page,
};
