#include "probe/temporary.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/parse.h"
#include "probe/plan.h"
#include "probe/search.h"

#define GROUP_PREFIX "stint_"
#define MOST_PLACES 1024

struct temporary_probes {
    struct probe_sites events; /* one site of each */
};

static const struct probe_kind {
    const char *prefix;
    bool in_kernel, is_return;
} probe_kinds[] = {
    {"uprobe:", false, false},
    {"uretprobe:", false, true},
    {"kprobe:", true, false},
    {"kretprobe:", true, true},
};

/* A live run in another pid namespace looks dead, but the kernel keeps a probe that is in use. */
static void remove_abandoned(const struct probe_sites *existing)
{
    vector_for_each (site, &existing->list) {
        const char *number = after_prefix(site->group, GROUP_PREFIX);
        uint64_t pid;
        if (number && parse_unsigned(number, &pid) && pid && pid <= INT32_MAX &&
            probe_site_starts_event(existing, site) && kill((pid_t)pid, 0) && errno == ESRCH)
            error_discard(probe_registry_remove(site));
    }
}

static struct error *parse_probe(const char *probe, char **path,
                                 struct probe_definition *definition)
{
    for (const struct probe_kind *kind = probe_kinds; kind < probe_kinds + ARRAY_SIZE(probe_kinds);
         kind++) {
        const char *point = after_prefix(probe, kind->prefix);
        const char *colon = point && !kind->in_kernel ? probe_find_separator(point) : NULL;
        if (!point || (!kind->in_kernel && !colon))
            continue;
        if (colon)
            *path = xstrndup(point, (size_t)(colon - point));
        AUTO_FREE char *text =
            xasprintf("%s%s", colon ? colon + 1 : point, kind->is_return ? "%return" : "");
        TRY(probe_point_parse(text, definition));
        definition->group = xasprintf(GROUP_PREFIX "%d", getpid());
        if (definition->is_return)
            string_list_add(&definition->arguments, "ret=$retval");
        return NULL;
    }
    return error_usage("'%s' is not a probe; write uprobe:PATH:SYMBOL or kprobe:SYMBOL", probe);
}

struct error *temporary_probes_add(struct temporary_probes **probes, const char *probe,
                                   char **tracepoint)
{
    CLEANUP(probe_definition_deinit) struct probe_definition definition = {0};
    AUTO_FREE char *path = NULL;
    TRY(parse_probe(probe, &path, &definition));
    TRY(probe_registry_check(!path));
    CLEANUP(probe_sites_deinit) struct probe_sites existing = {0};
    TRY(probe_registry_read(&existing));
    if (!*probes) {
        *probes = NEW(struct temporary_probes);
        remove_abandoned(&existing);
    }

    CLEANUP(probe_target_deinit) struct probe_target target = {0};
    TRY(probe_target_init(&target, &(struct probe_target_options){
                                       .binary = path, .no_inlines = !definition.has_line}));
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(probe_plan_deinit)
    struct probe_plan plan = {
        &target, &existing, &warnings, MOST_PLACES, .number_taken_names = true, .one_event = true};
    TRY(probe_plan_add(&plan, &definition));
    if (warnings.list.count)
        return error_create("%s; add it with 'stint probe'", warnings.list.items[0].message);
    TRY(probe_registry_add(&plan.sites));

    const struct probe_site *site = plan.sites.list.items;
    struct arena *arena = &(*probes)->events.arena;
    vector_push(&(*probes)->events.list,
                (struct probe_site){arena_string(arena, site->group),
                                    arena_string(arena, site->name),
                                    .path = path ? arena_string(arena, path) : NULL});
    *tracepoint = xasprintf("%s:%s", site->group, site->name);
    return NULL;
}

void temporary_probes_destroy(struct temporary_probes *probes)
{
    if (!probes)
        return;
    /* One that cannot go now is removed by the next run. */
    vector_for_each (site, &probes->events.list)
        error_discard(probe_registry_remove(site));
    probe_sites_deinit(&probes->events);
    free(probes);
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
static struct error *find_owner(const char *function, const char *command, pid_t pid, char **path)
{
    CLEANUP(string_list_deinit) string_list files = {0};
    if (pid)
        search_process_files(pid, &files);
    if (command)
        search_command_files(command, &files);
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

struct error *function_probes_choose(const char *function, const char *command, pid_t pid,
                                     char **entry_probe, char **return_probe)
{
    AUTO_FREE char *path = NULL;
    const char *colon = probe_find_separator(function), *symbol = colon ? colon + 1 : function;
    if (!*symbol || colon == function)
        return error_usage("'%s' is not a function; write SYMBOL or PATH:SYMBOL", function);
    if (!colon)
        TRY(find_owner(function, command, pid, &path));
    else if (!after_prefix(function, "kernel:"))
        path = xstrndup(function, (size_t)(colon - function));
    *entry_probe = path ? xasprintf("uprobe:%s:%s", path, symbol) : xasprintf("kprobe:%s", symbol);
    *return_probe =
        path ? xasprintf("uretprobe:%s:%s", path, symbol) : xasprintf("kretprobe:%s", symbol);
    return NULL;
}
