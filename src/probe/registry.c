#include "probe/registry.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "host/tracefs_root.h"

#define LARGEST_LIST ((size_t)64 << 20)
/* How many calls of a kernel function may await their return probe at once, on the whole machine.
 * This is the most that the kernel allows; by default it is as few as 10. */
#define KERNEL_RETURN "r4096"

void probe_sites_deinit(struct probe_sites *sites)
{
    vector_deinit(&sites->list);
    arena_deinit(&sites->arena);
}

static bool belongs_to(const struct probe_site *site, const char *group, const char *name)
{
    return !strcmp(site->name, name) && !strcmp(site->group, group);
}

bool probe_sites_have(const struct probe_sites *sites, const char *group, const char *name)
{
    vector_for_each (site, &sites->list) {
        if (belongs_to(site, group, name))
            return true;
    }
    return false;
}

bool probe_site_starts_event(const struct probe_sites *sites, const struct probe_site *site)
{
    return site == sites->list.items || !belongs_to(site - 1, site->group, site->name);
}

void probe_site_format(const struct probe_site *site, struct output *output)
{
    const char *kind = !site->is_return ? "p" : site->path ? "r" : KERNEL_RETURN;
    output_printf(output, "%s:%s/%s %s%s%s%s%s", kind, site->group, site->name,
                  site->path ? site->path : "", site->path ? ":" : "", site->place,
                  *site->arguments ? " " : "", site->arguments);
}

static struct error *list_path(bool kernel, char **path)
{
    const char *root;
    TRY(tracefs_root(&root));
    *path = xasprintf("%s/%s", root, kernel ? "kprobe_events" : "uprobe_events");
    return NULL;
}

static struct error *open_list(bool kernel, int *fd)
{
    AUTO_FREE char *path = NULL;
    TRY(list_path(kernel, &path));
    /* Truncating the file would remove everyone's probes. */
    *fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (*fd >= 0)
        return NULL;
    if (errno == ENOENT && kernel)
        return error_create("this kernel has no kprobes, so its functions cannot be probed; use a "
                            "tracepoint ('stint list'), or a kernel with CONFIG_KPROBE_EVENTS");
    if (errno == ENOENT)
        return error_create("this kernel has no uprobes; use one with CONFIG_UPROBE_EVENTS");
    return error_advise(error_system(errno, "cannot write to %s", path), "%s",
                        geteuid() ? "probes need root, so run this with sudo"
                                  : "tracefs must be writable, and the kernel not locked down");
}

struct error *probe_registry_check(bool kernel)
{
    AUTO_CLOSE int fd = -1;
    return open_list(kernel, &fd);
}

/* p:GROUP/NAME PLACE ARGUMENTS, where a return probe starts with r and perhaps a number. */
static void parse_line(char *line, bool kernel, struct probe_sites *sites)
{
    struct probe_site site = {.is_return = *line == 'r'};
    strsep(&line, ":");
    site.group = strsep(&line, "/");
    site.name = strsep(&line, " ");
    char *place = strsep(&line, " ");
    char *colon = place && !kernel ? strrchr(place, ':') : NULL;
    if (!place || (!kernel && !colon))
        return;
    site.place = colon ? colon + 1 : place;
    site.arguments = line ? line : "";
    if (colon) {
        *colon = '\0';
        site.path = place;
    }
    vector_push(&sites->list, site);
}

struct error *probe_registry_read(struct probe_sites *sites)
{
    for (int kernel = 1; kernel >= 0; kernel--) {
        AUTO_FREE char *path = NULL, *text = NULL;
        TRY(list_path(kernel, &path));
        if (!file_exists(path) && errno == ENOENT)
            continue;
        TRY(file_read(path, LARGEST_LIST, &text, NULL));
        for (char *rest = arena_string(&sites->arena, text); rest;)
            parse_line(strsep(&rest, "\n"), kernel, sites);
    }
    return NULL;
}

/* What the kernel logged when it refused this line, for the caller to free; else NULL. */
static char *logged_cause(const char *line)
{
    const char *root;
    if (error_discard(tracefs_root(&root)))
        return NULL;
    AUTO_FREE char *log = file_read_text("%s/error_log", root);
    const char *last = NULL;
    for (const char *at = log; at && (at = strstr(at, "error: ")); at++)
        last = at + strlen("error: ");
    return last && strstr(last, line) ? xstrndup(last, strcspn(last, "\n")) : NULL;
}

static struct error *add_site(struct probe_site site)
{
    AUTO_CLOSE int fd = -1, file = -1;
    TRY(open_list(!site.path, &fd));
    /* The kernel splits the line at blanks, those of Latin-1 too, and has no quoting. */
    AUTO_FREE char *alias = NULL;
    if (site.path && strpbrk(site.path, " \t\n\v\f\r\xa0#")) {
        file = open(site.path, O_PATH | O_CLOEXEC);
        site.path = alias = xasprintf("/proc/%d/fd/%d", getpid(), file);
    }
    AUTO_OUTPUT struct output line = OUTPUT_MEMORY;
    probe_site_format(&site, &line);
    int cause = write_fully(fd, line.data, line.size);
    if (!cause)
        return NULL;
    const char *text = output_as_string(&line);
    AUTO_FREE char *logged = logged_cause(text);
    if (logged)
        return error_create("the kernel refuses the probe '%s': %s", text, logged);
    return error_system(cause, "the kernel refuses the probe '%s'", text);
}

struct error *probe_registry_add(const struct probe_sites *sites)
{
    vector_for_each (site, &sites->list) {
        struct error *error = add_site(*site);
        if (!error)
            continue;
        for (const struct probe_site *made = sites->list.items; made < site; made++) {
            if (probe_site_starts_event(sites, made))
                error_discard(probe_registry_remove(made));
        }
        return error;
    }
    return NULL;
}

struct error *probe_registry_remove(const struct probe_site *site)
{
    AUTO_CLOSE int fd = -1;
    TRY(open_list(!site->path, &fd));
    AUTO_FREE char *line = xasprintf("-:%s/%s", site->group, site->name);
    int cause = write_fully(fd, line, strlen(line));
    if (!cause || cause == ENOENT)
        return NULL;
    struct error *error = error_system(cause, "cannot remove %s:%s", site->group, site->name);
    return cause == EBUSY ? error_advise(error, "stop whatever is recording it") : error;
}
