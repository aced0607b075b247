/* The paths of cgroups by their ids, and the containers that they stand for. */
#pragma once

#include "base/table.h"

struct known_cgroup {
    uint64_t key;
    char *path;
    char *container; /* empty if it is none */
    bool is_gone;
};

/* A zeroed one is empty. One thread at a time. */
struct cgroup_names {
    TABLE(struct known_cgroup) known;
    size_t kept; /* by the last sweep */
};

void cgroup_names_add(struct cgroup_names *names, uint64_t id, const char *path);
/* For a live capture: now and then forgets the cgroups that have been removed. */
void cgroup_names_sweep(struct cgroup_names *names);
void cgroup_names_deinit(struct cgroup_names *names);
