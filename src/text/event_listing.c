#include "text/event_listing.h"

#include "base/escape.h"
#include "base/json.h"
#include "tracepoint/format.h"
#include "tracepoint/tracefs.h"

#define NAME_WIDTH 50
#define DETAIL_INDENT "       "

static const struct {
    const char *key, *label;
} kinds[] = {
    [EVENT_HARDWARE] = {"hardware", "Hardware event"},
    [EVENT_SOFTWARE] = {"software", "Software event"},
    [EVENT_TOOL] = {"tool", "Tool event"},
    [EVENT_CACHE] = {"cache", "Hardware cache event"},
    [EVENT_PMU] = {"pmu", "Kernel PMU event"},
    [EVENT_MODEL] = {"pfm", "Model-specific event"},
    [EVENT_TRACEPOINT] = {"tracepoint", "Tracepoint event"},
};

static const char *const forms[][2] = {
    {"rNNN", "Raw hardware event descriptor"},
    {"cpu/t1=v1[,t2=v2,t3 ...]/modifier", "Raw hardware event descriptor"},
    {"mem:<addr>[/len][:access]", "Hardware breakpoint"},
    {"uprobe:<path>:<symbol>", "Function entry; uretprobe for its return"},
    {"kprobe:<symbol>", "Kernel function entry; kretprobe for its return"},
};

/* NULL unless details are wanted. */
static struct trace_formats *read_formats(const event_listing *listing,
                                          const struct event_listing_style *style)
{
    AUTO_VECTOR string_list names = {0};
    vector_for_each (entry, listing) {
        if (style->details && entry->kind == EVENT_TRACEPOINT)
            vector_push(&names, entry->name);
    }
    AUTO_OUTPUT struct output data = OUTPUT_MEMORY;
    if (!names.count || error_discard(tracing_data_build(&names, &data)))
        return NULL;
    struct trace_formats *formats = trace_formats_create();
    error_discard(
        trace_formats_add_tracing_data(formats, (struct bytes){(uint8_t *)data.data, data.size}));
    return formats;
}

static const struct trace_format *find_format(const struct trace_formats *formats,
                                              const struct listed_event *entry)
{
    uint64_t id;
    if (!formats || entry->kind != EVENT_TRACEPOINT || error_discard(tracefs_id(entry->name, &id)))
        return NULL;
    return trace_formats_find(formats, id);
}

static void print_line(struct output *output, const char *name, const char *label)
{
    output_string(output, "  ");
    escape_text_padded(output, name, -NAME_WIDTH);
    output_printf(output, " [%s]\n", label);
}

static void print_detail(struct output *output, const char *before, const char *text,
                         const char *after)
{
    if (!text)
        return;
    output_printf(output, DETAIL_INDENT "%s", before);
    escape_text(output, text);
    output_printf(output, "%s\n", after);
}

void event_listing_print(const event_listing *listing, const struct event_listing_style *style,
                         struct output *output)
{
    CLEANUP(trace_formats_destroyp) struct trace_formats *formats = read_formats(listing, style);
    vector_for_each (entry, listing) {
        AUTO_FREE char *both =
            entry->alias ? xasprintf("%s OR %s", entry->name, entry->alias) : NULL;
        print_line(output, both ? both : entry->name, kinds[entry->kind].label);
        if (style->descriptions)
            print_detail(output, "[", entry->description, "]");
        if (style->details) {
            print_detail(output, "", entry->encoding, "");
            print_detail(output, "in ", entry->unit, "");
        }
        const struct trace_format *format = find_format(formats, entry);
        for (size_t i = 0; format && i < format->field_count; i++) {
            AUTO_FREE char *field =
                xasprintf("%s: %s", format->fields[i].name, format->fields[i].type);
            if (!format->fields[i].common)
                print_detail(output, "", field, "");
        }
    }
    for (size_t i = 0; style->forms && i < ARRAY_SIZE(forms); i++)
        print_line(output, forms[i][0], forms[i][1]);
}

static void print_json_fields(struct json *json, const struct trace_format *format)
{
    json_begin_array(json, "fields");
    for (size_t i = 0; i < format->field_count; i++) {
        if (format->fields[i].common)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "name", format->fields[i].name);
        json_string(json, "type", format->fields[i].type);
        json_end_object(json);
    }
    json_end_array(json);
}

void event_listing_print_json(const event_listing *listing, const struct event_listing_style *style,
                              struct warnings *warnings, struct output *output)
{
    CLEANUP(trace_formats_destroyp) struct trace_formats *formats = read_formats(listing, style);
    struct json json = json_begin_document(output);
    json_begin_array(&json, "events");
    vector_for_each (entry, listing) {
        const char *const texts[][2] = {
            {"name", entry->name},
            {"kind", kinds[entry->kind].key},
            {"alias", entry->alias},
            {"pmu", entry->pmu},
            {"encoding", entry->encoding},
            {"unit", entry->unit},
            {"description", entry->description},
        };
        json_begin_object(&json, NULL);
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
            if (texts[i][1])
                json_string(&json, texts[i][0], texts[i][1]);
        }
        const struct trace_format *format = find_format(formats, entry);
        if (format)
            print_json_fields(&json, format);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_document(&json, warnings);
}

void event_listing_print_names(const event_listing *listing, struct output *output)
{
    vector_for_each (entry, listing) {
        escape_text(output, entry->name);
        output_char(output, '\n');
        if (entry->alias)
            output_printf(output, "%s\n", entry->alias);
    }
}
