#include "probe/temporary.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/parse.h"
#include "probe/call_sites.h"
#include "probe/code/markers.h"
#include "probe/probe_event.h"

#define GROUP_PREFIX "stint_"
#define MOST_PLACES 1024
#define MOST_CALLERS_NAMED 5

struct temporary_probes {
    struct probe_sites events; /* one site of each */
};

void made_probe_deinit(struct made_probe *made)
{
    free(made->tracepoint);
    free(made->filter);
    free(made->path);
}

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

static bool file_has_marker(const char *path, const struct probe_definition *definition)
{
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open(path);
    AUTO_VECTOR marker_list markers = {0};
    markers_read(file, &markers);
    vector_for_each (marker, &markers) {
        if (marker_matches(marker, definition->provider, definition->function))
            return true;
    }
    return false;
}

static struct error *find_marker(const struct probe_request *request,
                                 const struct probe_definition *definition, char **path)
{
    CLEANUP(string_list_deinit) string_list files = {0};
    search_subject_files(request->subject, &files);
    vector_for_each (file, &files) {
        if (!definition->is_marker || !file_has_marker(*file, definition))
            continue;
        if (*path)
            warnings_add(request->warnings, "probe-place",
                         "%s is also in %s, which is left out; add the event uprobe:%s:%s",
                         definition->point, *file, *file, definition->point);
        *path = *path ?: xstrdup(*file);
    }
    if (*path)
        return NULL;
    return error_create("no marker %s is in %s%s; name its file, as in uprobe:PATH:%s",
                        definition->point, files.count ? files.items[0] : "the target",
                        files.count ? " or its libraries" : "", definition->point);
}

/* Leaves *path NULL for the kernel. */
static struct error *parse_request(const struct probe_request *request,
                                   struct probe_definition *definition, char **path)
{
    struct probe_event event;
    if (!probe_event_parse(request->text, &event) || !event.point_length)
        return error_usage("'%s' is not a probe; write uprobe:PATH:SYMBOL or kprobe:SYMBOL",
                           request->text);
    AUTO_FREE char *point =
        xasprintf("%.*s%s", (int)event.point_length, event.point, event.is_return ? "%return" : "");
    TRY(probe_point_parse(point, definition));
    definition->group = xasprintf(GROUP_PREFIX "%d", getpid());
    string_list_split(&definition->arguments, event.point + event.point_length, " \t\n\v\f\r");
    if (event.in_kernel)
        return NULL;
    if (!event.path)
        return find_marker(request, definition, path);
    AUTO_FREE char *typed = xstrndup(event.path, event.path_length);
    *path = search_subject_binary(request->subject, typed);
    return NULL;
}

/* A part that was split off is described as its function, inlined. */
static bool is_inlined_copy(struct probe_binary *binary, const struct instance *instance)
{
    struct symbol holder;
    return instance->inlined && probe_binary_symbol_at(binary, instance->entry, &holder) &&
           !(holder.start == instance->entry && strstr(holder.name, ".part."));
}

static void warn_of_inlined_copies(const struct probe_plan *plan,
                                   const struct probe_definition *definition)
{
    struct probe_binary *binary = plan->target->binary;
    AUTO_VECTOR instance_list instances = {0};
    if (probe_binary_dwarf(binary))
        source_find_instances(probe_binary_dwarf(binary), definition->function, definition->file,
                              &instances);
    CLEANUP(string_list_deinit) string_list callers = {0};
    size_t copies = 0;
    vector_for_each (instance, &instances) {
        const char *caller = dwarf_diename(&instance->outer);
        if (!is_inlined_copy(binary, instance))
            continue;
        copies++;
        if (caller && callers.count < MOST_CALLERS_NAMED && !string_list_contains(&callers, caller))
            string_list_add(&callers, caller);
    }
    AUTO_FREE char *names = string_list_join(&callers, ", ");
    if (copies)
        warnings_add(plan->warnings, "inlined",
                     "%s is also inlined in %zu place%s (%s%s), whose calls are left out; 'stint "
                     "probe' can count them, and to time them, build with -fno-inline",
                     definition->function, copies, plural(copies), names,
                     callers.count == MOST_CALLERS_NAMED ? ", ..." : "");
}

static struct error *plan_probe(struct probe_plan *plan, const struct probe_request *request,
                                const struct probe_definition *definition, char **filter)
{
    TRY(probe_plan_add(plan, definition));
    if (plan->origins.items->is_entry && !plan->target->is_kernel &&
        !(request->is_paired && definition->is_return))
        warn_of_inlined_copies(plan, definition);
    return call_sites_plan(plan, request->is_paired, filter);
}

struct error *temporary_probes_add(struct temporary_probes **probes,
                                   const struct probe_request *request, struct made_probe *made)
{
    CLEANUP(probe_definition_deinit) struct probe_definition definition = {0};
    AUTO_FREE char *path = NULL;
    TRY(parse_request(request, &definition, &path));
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
    CLEANUP(probe_plan_deinit)
    struct probe_plan plan = {.target = &target,
                              .existing = &existing,
                              .warnings = request->warnings,
                              .most_places = MOST_PLACES,
                              .number_taken_names = true,
                              .for_one_run = true};
    TRY(plan_probe(&plan, request, &definition, &made->filter));
    TRY(probe_registry_add(&plan.sites));

    const struct probe_site *site = plan.sites.list.items;
    struct arena *arena = &(*probes)->events.arena;
    vector_push(&(*probes)->events.list,
                (struct probe_site){arena_string(arena, site->group),
                                    arena_string(arena, site->name),
                                    .path = path ? arena_string(arena, path) : NULL});
    made->tracepoint = xasprintf("%s:%s", site->group, site->name);
    made->path = path ? xstrdup(target.binary->path) : NULL;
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
