#include "tracepoint/tracefs.h"

#include <fnmatch.h>

#include "base/file.h"
#include "base/parse.h"
#include "host/tracefs_root.h"

#define LARGEST_FILE ((size_t)1 << 20)

/* Adds the entries of `folder` that match, without listing it when `glob` is a plain name. */
static void match_entries(const char *folder, const char *glob, string_list *matches)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    if (strpbrk(glob, "*?["))
        error_discard(file_list_folder(folder, &names));
    else if (!strchr(glob, '/') && glob[0] != '.')
        string_list_add(&names, glob);
    vector_for_each (name, &names) {
        if (!fnmatch(glob, *name, 0))
            string_list_add(matches, *name);
    }
}

struct error *tracefs_match(const char *system_glob, const char *name_glob,
                            string_list *tracepoints)
{
    const char *root;
    TRY(tracefs_root(&root));
    AUTO_FREE char *events = xasprintf("%s/events", root);
    CLEANUP(string_list_deinit) string_list systems = {0};
    match_entries(events, system_glob, &systems);
    vector_for_each (system, &systems) {
        AUTO_FREE char *folder = xasprintf("%s/%s", events, *system);
        CLEANUP(string_list_deinit) string_list names = {0};
        match_entries(folder, name_glob, &names);
        vector_for_each (name, &names) {
            AUTO_FREE char *id = xasprintf("%s/%s/id", folder, *name);
            if (file_exists(id))
                vector_push(tracepoints, xasprintf("%s:%s", *system, *name));
        }
    }
    return NULL;
}

struct error *tracefs_read(const char *tracepoint, const char *file, char **text)
{
    const char *root;
    TRY(tracefs_root(&root));
    const char *colon = strchr(tracepoint, ':');
    if (!colon || strchr(tracepoint, '/'))
        return error_usage("'%s' is not a tracepoint; write it as SYSTEM:NAME", tracepoint);
    AUTO_FREE char *path = xasprintf("%s/events/%.*s/%s/%s", root, (int)(colon - tracepoint),
                                     tracepoint, colon + 1, file);
    return file_read(path, LARGEST_FILE, text, NULL);
}

struct error *tracefs_id(const char *tracepoint, uint64_t *id)
{
    AUTO_FREE char *text = NULL;
    TRY(tracefs_read(tracepoint, "id", &text));
    text[strcspn(text, "\n")] = '\0';
    return parse_unsigned(text, id) ? NULL : error_create("%s has no valid id", tracepoint);
}

bool tracefs_is_probe(const char *tracepoint)
{
    AUTO_FREE char *format = NULL;
    return !error_discard(tracefs_read(tracepoint, "format", &format)) &&
           strstr(format, " __probe_");
}
