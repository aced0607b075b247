#include "probe/probe_event.h"

#include <errno.h>

#include "base/parse.h"
#include "probe/code/binary.h"
#include "probe/code/names.h"
#include "probe/definition.h"

static const struct probe_kind {
    const char *prefix;
    bool in_kernel, is_return;
} probe_kinds[] = {
    {.prefix = "uprobe:"},
    {.prefix = "uretprobe:", .is_return = true},
    {.prefix = "kprobe:", .in_kernel = true},
    {.prefix = "kretprobe:", .in_kernel = true, .is_return = true},
};

bool probe_event_parse(const char *text, struct probe_event *event)
{
    *event = (struct probe_event){.point = after_prefix(text, "sdt_") ? text : NULL};
    for (const struct probe_kind *kind = probe_kinds; kind < probe_kinds + ARRAY_SIZE(probe_kinds);
         kind++) {
        const char *rest = after_prefix(text, kind->prefix);
        if (!rest)
            continue;
        *event = (struct probe_event){
            .in_kernel = kind->in_kernel, .is_return = kind->is_return, .point = rest};
        if (kind->in_kernel)
            continue;
        const char *colon = probe_path_end(rest);
        event->path = rest;
        event->path_length = colon ? (size_t)(colon - rest) : 0;
        event->point = event->path_length ? colon + 1 : rest + strlen(rest);
    }
    if (event->point)
        event->point_length = (size_t)(probe_name_end(event->point, " \t") - event->point);
    return event->point;
}

bool probe_events_pair_up(const char *entry, const char *exit)
{
    /* Finding where a path ends takes far longer than this. */
    const char *own = strchrnul(entry, ':'), *other = strchrnul(exit, ':');
    if (strncmp(own, other, strcspn(own, " \t")) != 0)
        return false;
    struct probe_event first, last;
    return probe_event_parse(entry, &first) && probe_event_parse(exit, &last) && !first.is_return &&
           last.is_return && first.in_kernel == last.in_kernel &&
           first.path_length == last.path_length && first.point_length == last.point_length &&
           (!first.path_length || !memcmp(first.path, last.path, first.path_length)) &&
           !memcmp(first.point, last.point, first.point_length);
}

static bool binary_has(const char *path, const char *function)
{
    CLEANUP(probe_binary_destroyp) struct probe_binary *binary = NULL;
    CLEANUP(probe_functions_deinit) struct probe_functions functions = {0};
    if (!error_discard(probe_binary_open(path, &binary)))
        probe_binary_functions(binary, function, &functions);
    probe_functions_select(&functions, function);
    return functions.list.count;
}

/* Leaves *path NULL for the kernel. */
static struct error *find_owner(const char *point, struct probe_subject subject, char **path)
{
    CLEANUP(probe_definition_deinit) struct probe_definition definition = {0};
    TRY(probe_point_parse(point, &definition));
    const char *function = definition.function ?: point;
    CLEANUP(string_list_deinit) string_list files = {0};
    search_subject_files(subject, &files);
    if (!files.count && subject.command && !subject.pid) {
        struct error *error = error_system(ENOENT, "cannot run %s", subject.command);
        error->kind = ERROR_COMMAND;
        error->status = STATUS_NOT_FOUND;
        return error;
    }
    vector_for_each (file, &files) {
        if (binary_has(*file, function)) {
            *path = xstrdup(*file);
            return NULL;
        }
    }
    CLEANUP(probe_functions_deinit) struct probe_functions functions = {0};
    TRY(probe_functions_add_kernel(&functions, NULL, function));
    if (functions.list.count)
        return NULL;
    if (!files.count)
        return error_create("the kernel has no function '%s'; for one in a program, write PATH:%s",
                            function, function);
    return error_create("no function '%s' is in %s, its libraries or the kernel; it may be inlined "
                        "or stripped, or in another file, which PATH:%s names",
                        function, files.items[0], function);
}

struct error *function_probes_choose(const char *function, struct probe_subject subject,
                                     char **entry_probe, char **return_probe)
{
    const char *colon = probe_path_end(function), *rest = colon ? colon + 1 : function;
    AUTO_FREE char *point = xstrndup(rest, (size_t)(probe_name_end(rest, " \t") - rest));
    AUTO_FREE char *path = NULL;
    if (!*point || colon == function)
        return error_usage("'%s' is not a function; write SYMBOL or PATH:SYMBOL", function);
    if (!colon)
        TRY(find_owner(point, subject, &path));
    else if (after_prefix(function, "kernel") != colon)
        path = xstrndup(function, (size_t)(colon - function));
    *entry_probe = path ? xasprintf("uprobe:%s:%s", path, rest) : xasprintf("kprobe:%s", rest);
    *return_probe =
        path ? xasprintf("uretprobe:%s:%s", path, point) : xasprintf("kretprobe:%s", point);
    return NULL;
}
