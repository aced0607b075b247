#include "spec/model_events.h"

#include "build_config.h"

#if HAVE_LIBPFM

#include <ctype.h>
#include <dlfcn.h>
#include <perfmon/pfmlib.h>

#include "base/memory.h"

static struct {
    bool tried, ready;
    __typeof__(pfm_initialize) *initialize;
    __typeof__(pfm_get_pmu_info) *get_pmu_info;
    __typeof__(pfm_get_event_info) *get_event_info;
    __typeof__(pfm_get_event_attr_info) *get_event_attr_info;
    __typeof__(pfm_get_event_next) *get_event_next;
    /* Its header cannot be included beside the kernel's. */
    pfm_err_t (*get_perf_event_encoding)(const char *name, int levels, struct perf_event_attr *attr,
                                         char **full_name, int *index);
} pfm;

#define LOAD(library, function) (pfm.function = dlsym(library, "pfm_" #function))

static bool load(void)
{
    if (pfm.tried)
        return pfm.ready;
    pfm.tried = true;
    void *library = dlopen("libpfm.so.4", RTLD_LAZY);
    pfm.ready = library && LOAD(library, initialize) && LOAD(library, get_pmu_info) &&
                LOAD(library, get_event_info) && LOAD(library, get_event_attr_info) &&
                LOAD(library, get_event_next) && LOAD(library, get_perf_event_encoding) &&
                pfm.initialize() == PFM_SUCCESS;
    return pfm.ready;
}

const char *model_events_missing(void)
{
    return load() ? NULL : "model-specific events need libpfm4; install the package libpfm4";
}

bool model_event_encode(const char *name, struct perf_event_attr *attr)
{
    *attr = (struct perf_event_attr){.size = PERF_ATTR_SIZE_VER1};
    return load() &&
           pfm.get_perf_event_encoding(name, PFM_PLM0 | PFM_PLM3, attr, NULL, NULL) == PFM_SUCCESS;
}

struct visitor {
    void (*visit)(void *context, const struct model_event *event);
    void *context;
    const pfm_pmu_info_t *pmu;
};

static void visit_name(const struct visitor *visitor, const char *event, const char *mask,
                       const char *description)
{
    bool core = visitor->pmu->type == PFM_PMU_TYPE_CORE;
    AUTO_FREE char *name = xasprintf("%s%s%s%s%s", core ? "" : visitor->pmu->name,
                                     core ? "" : "::", event, *mask ? "." : "", mask);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((uint8_t)*letter);
    visitor->visit(visitor->context, &(struct model_event){name, visitor->pmu->name, description});
}

static void visit_event(const struct visitor *visitor, int index)
{
    pfm_event_info_t event = {.size = sizeof event};
    if (pfm.get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return;
    bool has_masks = false;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm.get_event_attr_info(index, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        visit_name(visitor, event.name, mask.name, mask.desc);
        has_masks = true;
    }
    if (!has_masks)
        visit_name(visitor, event.name, "", event.desc);
}

void model_events_for_each(void (*visit)(void *context, const struct model_event *event),
                           void *context)
{
    for (int id = PFM_PMU_NONE; load() && id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm.get_pmu_info((pfm_pmu_t)id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        for (int index = pmu.first_event; index >= 0; index = pfm.get_event_next(index))
            visit_event(&(struct visitor){visit, context, &pmu}, index);
    }
}

#else

const char *model_events_missing(void)
{
    return "this build lacks model-specific events; build with libpfm4-dev and -Dlibpfm=enabled";
}

bool model_event_encode(UNUSED const char *name, UNUSED struct perf_event_attr *attr)
{
    return false;
}

void model_events_for_each(UNUSED void (*visit)(void *context, const struct model_event *event),
                           UNUSED void *context)
{
}

#endif
