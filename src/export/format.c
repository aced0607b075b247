#include "export/format.h"

#include "analysis/profile/caveats.h"
#include "base/suggest.h"

const struct export_format *const export_formats[] = {
#define FORMAT(name) &name##_format,
#include "export/formats.def"
#undef FORMAT
    NULL,
};

static struct error *list_formats(void)
{
    AUTO_OUTPUT struct output list = OUTPUT_MEMORY;
    for (const struct export_format *const *each = export_formats; *each; each++)
        output_printf(&list, "\n  %-10s %s", (*each)->name, (*each)->summary);
    return error_usage("name a format:%s", output_as_string(&list));
}

struct error *export_format_find(const char *name, const struct export_format **format)
{
    if (!name)
        return list_formats();
    for (const struct export_format *const *each = export_formats; *each; each++) {
        *format = *each;
        if (!strcmp((*each)->name, name))
            return NULL;
    }
    struct suggestions suggestions = {.typed = name};
    for (const struct export_format *const *each = export_formats; *each; each++)
        suggestions_offer(&suggestions, (*each)->name);
    return suggestions_advise(&suggestions, error_usage("unknown format '%s'", name), "",
                              "'stint export' lists the formats");
}

void export_warn_of_emptiness(const struct export_job *job)
{
    warn_of_emptiness(job->catalog->warnings,
                      job->options->spans ? "there are no spans to export"
                                          : "there are no samples to export",
                      filter_is_empty(job->filter) ? "record for longer" : "widen the filters");
}
