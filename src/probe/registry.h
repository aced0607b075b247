/* The kernel's lists of probes, uprobe_events and kprobe_events, which every tool shares. */
#pragma once

#include "base/arena.h"
#include "base/output.h"
#include "base/vector.h"

/* One line of those files. Several with the same group and name are one event. */
struct probe_site {
    const char *group, *name;
    bool is_return;
    const char *path; /* NULL in the kernel */
    const char
        *place; /* 0xOFFSET[(0xSEMAPHORE)] in a file; else [MODULE:]SYMBOL[+N] or 0xADDRESS */
    const char *arguments; /* NAME=FETCH[:TYPE], with blanks between; may be empty */
};

/* A zeroed list is empty. The strings of its sites are in its arena. */
struct probe_sites {
    VECTOR(struct probe_site) list;
    struct arena arena;
};

void probe_sites_deinit(struct probe_sites *sites);
bool probe_sites_have(const struct probe_sites *sites, const char *group, const char *name);
/* Whether no earlier neighbour belongs to the same event. */
bool probe_site_starts_event(const struct probe_sites *sites, const struct probe_site *site);
/* The line that makes this probe, without its end. */
void probe_site_format(const struct probe_site *site, struct output *output);

/* Fails, with the remedy, unless this kind of probe can be made here. */
MUST_CHECK struct error *probe_registry_check(bool kernel);
/* Adds the probes that exist. */
MUST_CHECK struct error *probe_registry_read(struct probe_sites *sites);
/* Makes all the sites, whose events must be new, or none. */
MUST_CHECK struct error *probe_registry_add(const struct probe_sites *sites);
/* Removes the whole event that the site belongs to. */
MUST_CHECK struct error *probe_registry_remove(const struct probe_site *site);
