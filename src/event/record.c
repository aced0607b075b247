#include "event/record.h"

const char *record_type_name(uint32_t type)
{
    static const char *const from_kernel[RECORD_KERNEL_END] = {
        NULL,
        "MMAP",
        "LOST",
        "COMM",
        "EXIT",
        "THROTTLE",
        "UNTHROTTLE",
        "FORK",
        "READ",
        "SAMPLE",
        "MMAP2",
        "AUX",
        "ITRACE_START",
        "LOST_SAMPLES",
        "SWITCH",
        "SWITCH_CPU_WIDE",
        "NAMESPACES",
        "KSYMBOL",
        "BPF_EVENT",
        "CGROUP",
        "TEXT_POKE",
        "AUX_OUTPUT_HW_ID",
        "CALLCHAIN_DEFERRED",
    };
    static const char *const from_tools[RECORD_TOOL_END - RECORD_ATTR] = {
        "ATTR",         "EVENT_TYPE",    "TRACING_DATA", "BUILD_ID",       "FINISHED_ROUND",
        "ID_INDEX",     "AUXTRACE_INFO", "AUXTRACE",     "AUXTRACE_ERROR", "THREAD_MAP",
        "CPU_MAP",      "STAT_CONFIG",   "STAT",         "STAT_ROUND",     "EVENT_UPDATE",
        "TIME_CONV",    "FEATURE",       "COMPRESSED",   "FINISHED_INIT",  "COMPRESSED2",
        "BPF_METADATA",
    };
    if (!record_is_known(type))
        return NULL;
    return type < RECORD_ATTR ? from_kernel[type] : from_tools[type - RECORD_ATTR];
}
