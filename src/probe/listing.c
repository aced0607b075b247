#include "probe/listing.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/table.h"
#include "probe/code/markers.h"

#define LARGEST_SOURCE ((size_t)256 << 20)

/* A glob with a colon is matched against `long_name`. */
static bool filter_accepts(const char *filter, const char *name, const char *long_name)
{
    AUTO_FREE char *copy = xstrdup(filter);
    for (char *choices = copy; choices;) {
        bool all = true;
        for (char *terms = strsep(&choices, "|"); terms;) {
            char *glob = strsep(&terms, "&");
            glob += strspn(glob, " ");
            bool negated = *glob == '!';
            glob += strspn(glob, "! ");
            glob[strcspn(glob, " ")] = '\0';
            all &= !fnmatch(glob, strchr(glob, ':') ? long_name : name, 0) != negated;
        }
        if (all)
            return true;
    }
    return false;
}

/* Whether `name` passes globs that are joined by & and |, each perhaps after a !. */
static bool probe_filter_accepts(const char *filter, const char *name)
{
    return filter_accepts(filter, name, name);
}

bool probe_filter_accepts_site(const char *filter, const struct probe_site *site)
{
    AUTO_FREE char *long_name = xasprintf("%s:%s", site->group, site->name);
    return filter_accepts(filter, site->name, long_name);
}

static void write_site(const struct probe_site *site, const char *point, const char *owner,
                       struct output *output)
{
    AUTO_FREE char *event = xasprintf("%s:%s", site->group, site->name);
    AUTO_OUTPUT struct output line = OUTPUT_MEMORY;
    output_printf(&line, "  %-20s (on %s%s%s", event, point, owner ? " in " : "",
                  owner ? owner : "");
    CLEANUP(string_list_deinit) string_list arguments = {0};
    string_list_split(&arguments, site->arguments, " ");
    vector_for_each (argument, &arguments)
        output_printf(&line, "%s %.*s", argument == arguments.items ? " with" : "",
                      (int)strcspn(*argument, "=:"), *argument);
    escape_text(output, output_as_string(&line));
    output_string(output, ")\n");
}

void probe_list_plan(const struct probe_plan *plan, struct output *output)
{
    for (size_t i = 0; i < plan->sites.list.count; i++) {
        const struct probe_site *site = &plan->sites.list.items[i];
        const char *colon = site->path ? NULL : strchr(site->place, ':');
        AUTO_FREE char *module =
            colon ? xstrndup(site->place, (size_t)(colon - site->place)) : NULL;
        write_site(site, plan->origins.items[i].point, colon ? module : site->path, output);
    }
}

/* The symbols of the file, or the kernel, that the last site was in. */
struct site_namer {
    const char *path;
    struct probe_binary *binary;
    struct probe_functions functions, kernel;
    uint64_t starts[2]; /* _text and _stext */
};

static void site_namer_deinit(struct site_namer *namer)
{
    probe_binary_destroy(namer->binary);
    probe_functions_deinit(&namer->functions);
    probe_functions_deinit(&namer->kernel);
}

static const struct probe_function *name_user_site(struct site_namer *namer,
                                                   const struct probe_site *site, uint64_t *address)
{
    if (!namer->path || strcmp(namer->path, site->path) != 0) {
        probe_binary_destroy(TAKE(namer->binary));
        namer->functions.list.count = 0;
        namer->path = site->path;
        if (!error_discard(probe_binary_open(site->path, &namer->binary)))
            probe_binary_functions(namer->binary, NULL, &namer->functions);
        probe_functions_select(&namer->functions, NULL);
    }
    uint64_t offset = strtoull(site->place, NULL, 16);
    const struct elf_segment *segment =
        namer->binary ? elf_segment_at_offset(namer->binary->file, offset) : NULL;
    if (!segment)
        return NULL;
    *address = offset - segment->offset + segment->address;
    return probe_functions_at(&namer->functions, *address);
}

/* perf writes its places as offsets from the start of the kernel. */
static const struct probe_function *
name_kernel_site(struct site_namer *namer, const struct probe_site *site, uint64_t *address)
{
    bool relative = after_prefix(site->place, "_text+") || after_prefix(site->place, "_stext+");
    if (!relative && !after_prefix(site->place, "0x"))
        return NULL;
    if (!namer->kernel.list.count) {
        error_discard(probe_functions_add_kernel(&namer->kernel, NULL, NULL));
        vector_for_each (function, &namer->kernel.list) {
            if (!strcmp(function->symbol, "_text") || !strcmp(function->symbol, "_stext"))
                namer->starts[function->symbol[1] == 's'] = function->address;
        }
        probe_functions_select(&namer->kernel, NULL);
    }
    uint64_t start = relative ? namer->starts[site->place[1] == 's'] : 0;
    *address = start + strtoull(relative ? strchr(site->place, '+') : site->place, NULL, 0);
    const struct probe_function *function = probe_functions_at(&namer->kernel, *address);
    return function && function->address ? function : NULL;
}

void probe_list_sites(const struct probe_sites *sites, const char *filter, struct output *output)
{
    CLEANUP(site_namer_deinit) struct site_namer namer = {0};
    vector_for_each (site, &sites->list) {
        if (!probe_filter_accepts_site(filter, site))
            continue;
        uint64_t address = 0;
        const struct probe_function *function = site->path
                                                    ? name_user_site(&namer, site, &address)
                                                    : name_kernel_site(&namer, site, &address);
        const char *colon = site->path ? NULL : strchr(site->place, ':');
        AUTO_FREE char *module =
            colon ? xstrndup(site->place, (size_t)(colon - site->place)) : NULL;
        AUTO_OUTPUT struct output point = OUTPUT_MEMORY;
        output_string(&point, function ? function->name : colon ? colon + 1 : site->place);
        if (function && address != function->address)
            output_printf(&point, "+%" PRIu64, address - function->address);
        output_string(&point, site->is_return ? "%return" : "");
        write_site(site, output_as_string(&point),
                   site->path ? site->path
                   : function ? function->module
                              : module,
                   output);
    }
}

static void write_sorted(string_list *lines, const char *indent, struct output *output)
{
    string_list_sort(lines);
    vector_for_each (line, lines) {
        if (line != lines->items && !strcmp(line[-1], *line))
            continue;
        output_string(output, indent);
        for (const char *part = *line; *part;) {
            size_t length = strcspn(part, "\t");
            escape_text_bytes(output, part, length);
            output_string(output, part[length] ? "\t" : "");
            part += length + (part[length] != '\0');
        }
        output_char(output, '\n');
    }
}

struct error *probe_list_functions(struct probe_target *target, const char *filter, bool mangled,
                                   struct output *output)
{
    CLEANUP(probe_functions_deinit) struct probe_functions functions = {0};
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(probe_target_functions(target, NULL, &functions));
    if (!functions.list.count)
        return error_create("%s has no function symbols; %s", probe_target_name(target),
                            target->module ? "load the module first" : "install its debug package");
    vector_for_each (function, &functions.list) {
        const char *name = mangled || function->is_fragment ? function->symbol : function->name;
        if (probe_filter_accepts(filter, name))
            string_list_add(&names, name);
    }
    AUTO_VECTOR marker_list markers = {0};
    if (!target->is_kernel)
        markers_read(target->binary->file, &markers);
    vector_for_each (marker, &markers) {
        AUTO_FREE char *name = xasprintf("sdt_%s:%s", marker->provider, marker->name);
        if (probe_filter_accepts(filter, name))
            string_list_add(&names, name);
    }
    write_sorted(&names, "", output);
    return NULL;
}

/* Leaves the first line in the definition, and the last, if given, in `last`. */
static struct error *parse_range(const char *range, struct probe_definition *definition,
                                 int64_t *last)
{
    AUTO_FREE char *text = xstrdup(range);
    char *colon = strrchr(text, ':');
    bool numbered = colon && isdigit((unsigned char)colon[1]);
    char *end = numbered ? colon + 1 + strspn(colon + 1, "0123456789") : NULL;
    char mark = end && (*end == '-' || *end == '+') ? *end : '\0';
    uint64_t number = 0;
    if (mark) {
        *end = '\0';
        if (!parse_unsigned(end + 1, &number) || number > INT32_MAX)
            return error_usage("'%s' is no range; end it with :FIRST-LAST or :FIRST+COUNT", range);
    }
    AUTO_FREE char *point = xasprintf("%s%s", text, numbered ? "" : ":0");
    TRY(probe_point_parse(point, definition));
    if (mark)
        *last = (int64_t)number + (mark == '+' ? (int64_t)definition->line - 1 : 0);
    return NULL;
}

/* Under `folder`, tries ever shorter ends of the path. */
static struct error *read_source(const char *path, const char *folder, char **text)
{
    for (const char *tail = path; folder && tail; tail = strchr(tail + 1, '/')) {
        AUTO_FREE char *moved = xasprintf("%s/%s", folder, tail);
        AUTO_CLOSE int fd = file_open_regular(moved);
        if (fd >= 0)
            return file_read_fd(fd, moved, LARGEST_SOURCE, text, NULL);
        if (!*tail)
            break;
    }
    AUTO_CLOSE int fd = file_open_regular(path);
    if (fd < 0)
        return error_create("cannot read the source file %s; say where it is with -s DIR", path);
    return file_read_fd(fd, path, LARGEST_SOURCE, text, NULL);
}

static void write_source_line(const char *line, struct output *output)
{
    for (size_t column = 0; *line && *line != '\r';) {
        size_t length = strcspn(line, "\t\r");
        escape_text_bytes(output, line, length);
        column += length;
        line += length;
        if (*line == '\t') {
            output_repeat(output, ' ', (long)(8 - column % 8));
            column = 0;
            line++;
        }
    }
    output_char(output, '\n');
}

/* Notes the lines that can be probed in the bodies from the same source as the first, and gives
 * the last of them. */
static int64_t collect_lines(const instance_list *instances, bool one_function,
                             u64_table *probeable)
{
    const struct instance *first = instances->items;
    int64_t last = 0;
    vector_for_each (instance, instances) {
        if (!instance->file || !first->file || strcmp(instance->file, first->file) != 0 ||
            (one_function && instance->line != first->line))
            continue;
        AUTO_VECTOR source_line_list lines = {0};
        source_instance_lines(instance, &lines);
        vector_push(&lines, (struct source_line){instance->line});
        vector_for_each (line, &lines) {
            u64_table_get(probeable, (uint64_t)line->line);
            last = MAX(last, line->line);
        }
    }
    return last;
}

struct error *probe_list_lines(struct probe_target *target, const char *range,
                               const char *source_folder, struct output *output)
{
    CLEANUP(probe_definition_deinit) struct probe_definition definition = {0};
    int64_t last = INT32_MAX;
    TRY(parse_range(range, &definition, &last));
    AUTO_VECTOR instance_list instances = {0};
    TRY(probe_target_instances(target, &definition, &instances));
    AUTO_TABLE u64_table probeable = {0};
    int64_t last_code = collect_lines(&instances, definition.function, &probeable);
    int64_t base = definition.function ? instances.items->line : 0;
    AUTO_FREE char *path = source_instance_path(instances.items), *text = NULL;
    TRY(read_source(path, source_folder, &text));

    AUTO_FREE char *title = xasprintf("<%s%s%s:%" PRIu32 ">", definition.function ?: "",
                                      definition.function ? "@" : "", path, definition.line);
    escape_text(output, title);
    output_char(output, '\n');
    char *rest = text;
    for (int64_t number = 1; rest && *rest && number <= base + last; number++) {
        const char *line = strsep(&rest, "\n");
        bool closes = line[strspn(line, " \t")] == '}';
        if (definition.function && number > last_code && !closes)
            break;
        if (number < base + definition.line)
            continue;
        if (u64_table_find(&probeable, (uint64_t)number))
            output_printf(output, "%7" PRId64 "  ", number - base);
        else
            output_repeat(output, ' ', *line ? 9 : 0);
        write_source_line(line, output);
    }
    return NULL;
}

static void write_scope(const struct scope *scope, const char *filter, bool with_globals,
                        struct output *output)
{
    CLEANUP(string_list_deinit) string_list lines = {0};
    vector_for_each (variable, &scope->variables) {
        if (variable->fetch.kind == FETCH_NOTHING ||
            !probe_filter_accepts(filter, variable->name) ||
            (variable->role == VARIABLE_GLOBAL && !with_globals))
            continue;
        struct output line = OUTPUT_MEMORY;
        scope->types->write_name(scope->context, variable->type, &line);
        output_printf(&line, "\t%s", variable->name);
        vector_push(&lines, output_take_string(&line));
    }
    if (!lines.count)
        string_list_add(&lines, "(none that a probe can read)");
    write_sorted(&lines, "\t\t", output);
}

struct error *probe_list_variables(struct probe_target *target, const char *point,
                                   const char *filter, bool with_globals, struct output *output)
{
    CLEANUP(probe_definition_deinit) struct probe_definition definition = {0};
    CLEANUP(probe_places_deinit) struct probe_places places = {0};
    TRY(probe_point_parse(point, &definition));
    if (definition.is_marker || definition.is_address)
        return error_usage("--vars takes a function or a line, which '%s' is not", point);
    TRY(probe_places_find(target, &definition, &places));
    output_string(output, "Available variables at ");
    escape_text(output, point);
    output_char(output, '\n');
    vector_for_each (place, &places.list) {
        CLEANUP(scope_deinit) struct scope scope = {0};
        TRY(probe_place_scope(target, place, definition.is_return, &scope));
        output_string(output, "\t@<");
        escape_text(output, place->function.name);
        output_printf(output, "+%" PRIu64 ">\n", place->offset);
        write_scope(&scope, filter, with_globals, output);
    }
    return NULL;
}
