/* Which fields `script` prints for each kind of event: its -F option. */
#pragma once

#include "base/error.h"
#include "event/event_desc.h"

enum script_field {
    SHOW_COMM = 1 << 0,
    SHOW_PID = 1 << 1,
    SHOW_TID = 1 << 2,
    SHOW_CPU = 1 << 3,
    SHOW_TIME = 1 << 4,
    SHOW_PERIOD = 1 << 5,
    SHOW_EVENT = 1 << 6,
    SHOW_TRACE = 1 << 7,
    SHOW_ADDR = 1 << 8,
    SHOW_WEIGHT = 1 << 9,
    SHOW_IP = 1 << 10,
    SHOW_SYM = 1 << 11,
    SHOW_SYMOFF = 1 << 12,
    SHOW_DSO = 1 << 13,
    SHOW_SRCLINE = 1 << 14,
    SHOW_BRSTACK = 1 << 15,
    SHOW_BRSTACKSYM = 1 << 16,
    SHOW_BRSTACKOFF = 1 << 17,
    SHOW_DATA_SRC = 1 << 18,
    SHOW_INS_LAT = 1 << 19,
    SHOW_RETIRE_LAT = 1 << 20,
    SHOW_PHYS_ADDR = 1 << 21,
    SHOW_CGROUP = 1 << 22,
};

#define SCRIPT_FIELD_NAMES                                                                         \
    "comm, pid, tid, cpu, time, period, event, trace, addr, data_src, weight, ins_lat, "           \
    "retire_lat, cgroup, ip, sym, symoff, dso, srcline, brstack, brstacksym, brstackoff and "      \
    "phys_addr"

enum event_family {
    FAMILY_HARDWARE,
    FAMILY_SOFTWARE,
    FAMILY_TRACEPOINT,
    FAMILY_RAW,
    FAMILY_BREAKPOINT,
    FAMILY_COUNT,
};

/* Zeroed, it gives perf's defaults. */
struct script_fields {
    struct {
        bool replaced;
        unsigned added, removed;
    } families[FAMILY_COUNT];
};

/* One -F value: "[hw:|sw:|trace:|raw:|break:]FIELD,..." with plain names or +name and -name. */
MUST_CHECK struct error *script_fields_parse(struct script_fields *fields, const char *text);
/* The fields for an event, without those that its samples lack. */
unsigned script_fields_for(const struct script_fields *fields, const struct event_desc *event,
                           bool with_chains);
/* Fails if a field was asked for by name that no event has. */
MUST_CHECK struct error *script_fields_check(const struct script_fields *fields,
                                             const struct event_table *events);
