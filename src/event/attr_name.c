#include "base/output.h"
#include "event/event_desc.h"

#define NAME_AT(names, index, fallback) ((index) < ARRAY_SIZE(names) ? (names)[index] : (fallback))

static void put_cache_event(struct output *name, uint64_t config)
{
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const one[] = {"load", "store", "prefetch"};
    static const char *const many[] = {"loads", "stores", "prefetches"};
    uint8_t cache = (uint8_t)config, operation = (uint8_t)(config >> 8);
    output_string(name, NAME_AT(caches, cache, "unknown-cache"));
    if ((uint8_t)(config >> 16))
        output_printf(name, "-%s-misses", NAME_AT(one, operation, "unknown"));
    else
        output_printf(name, "-%s", NAME_AT(many, operation, "unknown"));
}

static void put_event(struct output *name, const struct perf_event_attr *attr)
{
    static const char *const hardware[] = {
        "cycles",
        "instructions",
        "cache-references",
        "cache-misses",
        "branches",
        "branch-misses",
        "bus-cycles",
        "stalled-cycles-frontend",
        "stalled-cycles-backend",
        "ref-cycles",
    };
    static const char *const software[] = {
        "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
        "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
        "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
    };
    uint32_t config = (uint32_t)attr->config;
    if (attr->type == PERF_TYPE_HARDWARE)
        output_string(name, NAME_AT(hardware, config, "unknown-hardware"));
    else if (attr->type == PERF_TYPE_SOFTWARE)
        output_string(name, NAME_AT(software, config, "unknown-software"));
    else if (attr->type == PERF_TYPE_HW_CACHE)
        put_cache_event(name, config);
    else if (attr->type == PERF_TYPE_RAW)
        output_printf(name, "raw 0x%llx", attr->config);
    else if (attr->type == PERF_TYPE_BREAKPOINT)
        output_printf(name, "mem:0x%llx:%s%s%s", attr->bp_addr, attr->bp_type & 1 ? "r" : "",
                      attr->bp_type & 2 ? "w" : "", attr->bp_type & 4 ? "x" : "");
    else
        output_printf(name, "unknown attr type: %u", attr->type);
}

char *attr_name(const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return xasprintf("tracepoint-%llu", attr->config);
    struct output name = OUTPUT_MEMORY;
    put_event(&name, attr);
    bool restricted = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    bool guest_is_usual = restricted || attr->precise_ip;
    bool names_guest = attr->exclude_host || attr->exclude_guest == guest_is_usual;
    size_t plain = name.size;
    output_printf(&name, ":%s%s%s%.*s%s%s", restricted && !attr->exclude_kernel ? "k" : "",
                  restricted && !attr->exclude_user ? "u" : "",
                  restricted && !attr->exclude_hv ? "h" : "", (int)attr->precise_ip, "ppp",
                  names_guest && !attr->exclude_host ? "H" : "",
                  names_guest && !attr->exclude_guest ? "G" : "");
    if (name.size == plain + 1)
        name.size = plain;
    return output_take_string(&name);
}
