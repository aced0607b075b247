/* The performance monitoring units that sysfs describes. SYSFS_PATH stands in for /sys. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vector.h"

struct pmu {
    char *name, *folder;
    uint32_t type;
    int_list cpus; /* empty when every CPU has it */
    bool core;     /* the CPU's own, which has the generic hardware events */
    bool uncore;
};

struct pmus {
    VECTOR(struct pmu) list; /* by name */
    size_t core_types;       /* more than one on a hybrid CPU */
};

/* An event that a PMU names. */
struct pmu_alias {
    char *terms, *unit;
    double scale;
    bool is_level, per_package; /* as in event_spec */
};

/* A machine without sysfs has none. */
void pmus_load(struct pmus *pmus);
void pmus_deinit(struct pmus *pmus);

/* A number that the CPUs of one package share, or of one die where a package has several. */
uint32_t cpu_package(int cpu);

/* Whether `typed` selects the PMU: its name, a glob, or "imc" for uncore_imc_0 and its siblings. */
bool pmu_matches(const struct pmu *pmu, const char *typed);
void pmu_list_aliases(const struct pmu *pmu, string_list *names);
void pmu_list_formats(const struct pmu *pmu, string_list *names);
/* Letter case does not matter. */
bool pmu_find_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias);
void pmu_alias_deinit(struct pmu_alias *alias);
/* Where a term's bits go, such as "config:0-7,32-35", for the caller to free; or NULL. */
char *pmu_read_format(const struct pmu *pmu, const char *term);
MUST_CHECK struct error *pmu_format_store(const char *format, uint64_t value,
                                          struct perf_event_attr *attr);
