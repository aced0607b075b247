/* The framing that the kernel's rings and perf.data share: a header, then a body by type. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

#define RECORD_HEADER_SIZE 8
#define RECORD_LARGEST 65535

/* The types that <linux/perf_event.h> may lack. From 64 on they are written by tools. */
enum {
    RECORD_CALLCHAIN_DEFERRED = 22,
    RECORD_KERNEL_END,
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE,
    RECORD_TRACING_DATA,
    RECORD_BUILD_ID,
    RECORD_FINISHED_ROUND,
    RECORD_ID_INDEX,
    RECORD_AUXTRACE_INFO,
    RECORD_AUXTRACE,
    RECORD_AUXTRACE_ERROR,
    RECORD_THREAD_MAP,
    RECORD_CPU_MAP,
    RECORD_STAT_CONFIG,
    RECORD_STAT,
    RECORD_STAT_ROUND,
    RECORD_EVENT_UPDATE,
    RECORD_TIME_CONV,
    RECORD_FEATURE,
    RECORD_COMPRESSED,
    RECORD_FINISHED_INIT,
    RECORD_COMPRESSED2,
    RECORD_BPF_METADATA,
    RECORD_TOOL_END,
};

/* Spelled out because older kernel headers lack them. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define FORMAT_LOST (1u << 4)
#define BRANCH_HW_INDEX (1u << 17)

/* A borrowed view of one whole record. */
struct record {
    uint32_t type;
    uint16_t misc, size;
    const uint8_t *data; /* starts with the header */
};

static inline struct record record_at(const uint8_t *data, bool swap)
{
    return (struct record){load_u32(data, swap), load_u16(data + 4, swap), load_u16(data + 6, swap),
                           data};
}

static inline struct cursor record_body(struct record record, bool swap)
{
    return cursor_make(record.data + RECORD_HEADER_SIZE, record.size - RECORD_HEADER_SIZE, swap);
}

static inline bool record_is_from_kernel(uint32_t type)
{
    return type - 1 < RECORD_KERNEL_END - 1;
}

/* Whether it belongs to a capture itself, and not to the description that comes first. */
static inline bool record_is_captured(uint32_t type)
{
    return record_is_from_kernel(type) || type == RECORD_FINISHED_ROUND ||
           type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

static inline bool record_is_known(uint32_t type)
{
    return record_is_from_kernel(type) || (type >= RECORD_ATTR && type < RECORD_TOOL_END);
}

/* Up to the kernel's PID_MAX_LIMIT, or -1 for none. */
static inline bool pid_is_possible(int32_t pid)
{
    return (uint32_t)pid + 1 <= 4u << 20;
}

/* Without the PERF_RECORD_ prefix; NULL for a type that is not known. */
const char *record_type_name(uint32_t type);
