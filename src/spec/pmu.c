#include "spec/pmu.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/file.h"
#include "base/parse.h"

static bool read_cpus(struct pmu *pmu, const char *file)
{
    AUTO_FREE char *text = file_read_text("%s/%s", pmu->folder, file);
    return text && parse_int_ranges(text, &pmu->cpus) && pmu->cpus.count;
}

static const char *sysfs(void)
{
    return getenv("SYSFS_PATH") ?: "/sys";
}

uint32_t cpu_package(int cpu)
{
    AUTO_FREE char *folder = xasprintf("%s/devices/system/cpu/cpu%d/topology", sysfs(), cpu);
    return (uint32_t)file_read_number(0, "%s/physical_package_id", folder) << 16 |
           (uint16_t)file_read_number(0, "%s/die_id", folder);
}

void pmus_load(struct pmus *pmus)
{
    AUTO_FREE char *root = xasprintf("%s/bus/event_source/devices", sysfs());
    CLEANUP(string_list_deinit) string_list names = {0};
    error_discard(file_list_folder(root, &names));
    *pmus = (struct pmus){0};
    vector_for_each (name, &names) {
        int64_t type = file_read_number(-1, "%s/%s/type", root, *name);
        if (type < 0 || type > UINT32_MAX)
            continue;
        struct pmu pmu = {.name = xstrdup(*name),
                          .folder = xasprintf("%s/%s", root, *name),
                          .type = (uint32_t)type};
        pmu.core = read_cpus(&pmu, "cpus") || !strcmp(*name, "cpu");
        pmu.uncore = !pmu.core && read_cpus(&pmu, "cpumask");
        pmus->core_types += pmu.core;
        vector_push(&pmus->list, pmu);
    }
}

void pmus_deinit(struct pmus *pmus)
{
    vector_for_each (pmu, &pmus->list) {
        free(pmu->name);
        free(pmu->folder);
        vector_deinit(&pmu->cpus);
    }
    vector_deinit(&pmus->list);
}

static bool names_unit(const char *name, const char *typed)
{
    if (!fnmatch(typed, name, 0))
        return true;
    const char *unit = after_prefix(name, typed);
    return unit && unit[0] == '_' && unit[1] && !unit[1 + strspn(unit + 1, "0123456789")];
}

bool pmu_matches(const struct pmu *pmu, const char *typed)
{
    const char *short_name = after_prefix(pmu->name, "uncore_");
    return names_unit(pmu->name, typed) || (short_name && names_unit(short_name, typed));
}

static void list_folder(const struct pmu *pmu, const char *name, string_list *names)
{
    AUTO_FREE char *folder = xasprintf("%s/%s", pmu->folder, name);
    error_discard(file_list_folder(folder, names));
}

void pmu_list_aliases(const struct pmu *pmu, string_list *names)
{
    CLEANUP(string_list_deinit) string_list files = {0};
    list_folder(pmu, "events", &files);
    vector_for_each (file, &files) {
        if (!ends_with(*file, ".scale") && !ends_with(*file, ".unit") &&
            !ends_with(*file, ".per-pkg") && !ends_with(*file, ".snapshot"))
            string_list_add(names, *file);
    }
}

void pmu_list_formats(const struct pmu *pmu, string_list *names)
{
    list_folder(pmu, "format", names);
}

bool pmu_find_alias(const struct pmu *pmu, const char *name, struct pmu_alias *alias)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    pmu_list_aliases(pmu, &names);
    vector_for_each (known, &names) {
        if (strcasecmp(*known, name) != 0)
            continue;
        char *terms = file_read_text("%s/events/%s", pmu->folder, *known);
        if (!terms)
            return false;
        AUTO_FREE char *scale = file_read_text("%s/events/%s.scale", pmu->folder, *known);
        *alias = (struct pmu_alias){
            .terms = terms,
            .unit = file_read_text("%s/events/%s.unit", pmu->folder, *known),
            .scale = scale ? strtod(scale, NULL) : 1,
            .is_level = file_read_number(0, "%s/events/%s.snapshot", pmu->folder, *known),
            .per_package = file_read_number(0, "%s/events/%s.per-pkg", pmu->folder, *known),
        };
        return true;
    }
    return false;
}

void pmu_alias_deinit(struct pmu_alias *alias)
{
    free(alias->terms);
    free(alias->unit);
    *alias = (struct pmu_alias){0};
}

char *pmu_read_format(const struct pmu *pmu, const char *term)
{
    return strchr(term, '/') ? NULL : file_read_text("%s/format/%s", pmu->folder, term);
}

struct error *pmu_format_store(const char *format, uint64_t value, struct perf_event_attr *attr)
{
    const char *ranges;
    __u64 *field = (ranges = after_prefix(format, "config:"))    ? &attr->config
                   : (ranges = after_prefix(format, "config1:")) ? &attr->config1
                   : (ranges = after_prefix(format, "config2:")) ? &attr->config2
                                                                 : NULL;
    AUTO_VECTOR int_list bits = {0};
    if (!field || !parse_int_ranges(ranges, &bits) || !bits.count || *vector_last(&bits) > 63)
        return error_create("its format '%s' is not supported", format);
    if (bits.count < 64 && value >> bits.count)
        return error_usage("the largest value is %" PRIu64, (UINT64_C(1) << bits.count) - 1);
    vector_for_each (bit, &bits) {
        *field = (*field & ~(UINT64_C(1) << *bit)) | (value & 1) << *bit;
        value >>= 1;
    }
    return NULL;
}
