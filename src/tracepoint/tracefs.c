#include "tracepoint/tracefs.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/parse.h"

#define USUAL_PLACE "/sys/kernel/tracing"
#define LARGEST_FILE ((size_t)1 << 20)

/* 0, or why the folder's events cannot be read. */
static int check_root(const char *folder)
{
    AUTO_FREE char *events = xasprintf("%s/events", folder);
    return access(events, R_OK | X_OK) ? errno : 0;
}

struct error *tracefs_root(const char **path)
{
    const char *chosen = getenv("TRACEFS_PATH");
    *path = chosen ? chosen : USUAL_PLACE;
    int cause = check_root(*path);
    if (cause == ENOENT && !chosen) {
        if (!check_root("/sys/kernel/debug/tracing")) {
            *path = "/sys/kernel/debug/tracing";
            return NULL;
        }
        cause = mount("nodev", USUAL_PLACE, "tracefs", 0, NULL) ? errno : check_root(*path);
    }
    if (!cause)
        return NULL;
    return error_advise(error_system(cause, "cannot read the tracepoints in %s", *path), "%s",
                        geteuid() ? "tracepoints need root, so run this with sudo"
                                  : "mount it with 'mount -t tracefs nodev " USUAL_PLACE "'");
}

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
            if (!access(id, F_OK))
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
