/* What a recording says about itself: its events, their formats, its host, and its build ids.
 * A file keeps this in sections and a pipe in records. One writer, or many readers. */
#pragma once

#include "base/arch.h"
#include "base/interner.h"
#include "base/warnings.h"
#include "event/sample.h"
#include "image/image.h"
#include "perfdata/format.h"

struct recorded_build_id {
    const char *path;
    struct build_id id;
    bool in_kernel;
};

/* A string that was not recorded is NULL, and a number 0. */
/* What became of the processes of -p or -t. Recordings hold these values after the command's end.
 */
enum attached_fate {
    NOT_ATTACHED, /* or the recording does not say */
    ATTACHED_RAN_ON,
    ATTACHED_ENDED,
};

struct recording_info {
    struct event_table events;
    struct trace_formats *formats;
    enum arch arch;
    const char *arch_name, *hostname, *os_release, *tool_version, *cpu_description, *cpu_id;
    string_list command_line;
    bool command_line_is_final; /* a later record does not replace it */
    uint32_t cpus_online, cpus_available;
    uint64_t memory_kb;
    uint64_t first_time, last_time;
    uint64_t end_time; /* when the capture stopped, which may be long after its last sample */
    struct command_end command_end; /* known once the recording has been read to its end */
    uint32_t attached_fate;
    uint64_t whole_since; /* when the capture began, if the file has all of it with no pause */
    const char *failure;  /* of the run that this was exported from */
    /* One instant by the records' clock and in nanoseconds since 1970; both 0 if unknown. */
    uint64_t clock_reference, wall_reference;
    /* CPU time of the target, in nanoseconds, if its recorder could not sample the kernel. */
    uint64_t user_time, unseen_kernel_time;
    /* What it says of the causes of truncation from STACK_FIRST_EXPLAINED on. */
    const char *fault_explanations[MOST_STACK_FAULTS];
    bool compressed;
    bool is_split; /* its samples lie in further files, one for each thread of the recorder */
    VECTOR(struct recorded_build_id) build_ids; /* at most one for each path */

    struct interner build_id_paths;
    size_t events_with_formats; /* how many have been looked up in `formats` */
    struct arena arena;
};

void recording_info_init(struct recording_info *info, bool swap);
void recording_info_deinit(struct recording_info *info);

/* These fail when the contents are malformed. What came before the fault is kept. */
MUST_CHECK struct error *recording_info_add_feature(struct recording_info *info, uint64_t feature,
                                                    struct cursor contents);
/* Takes in a tool's record, if it is of a kind that describes the recording. */
MUST_CHECK struct error *recording_info_add_record(struct recording_info *info,
                                                   struct record record);
/* The same for a series of records, in which tracing data follows its record. */
MUST_CHECK struct error *recording_info_add_records(struct recording_info *info,
                                                    struct bytes records);
MUST_CHECK struct error *recording_info_add_event(struct recording_info *info, struct bytes attr,
                                                  struct cursor ids);
/* Gives the tracepoints that have been added their formats and names, and joins the core types of
 * the other events. */
void recording_info_bind_formats(struct recording_info *info);

/* Adds what the events' attributes keep a reader from knowing about the samples. */
void recording_info_warn(const struct recording_info *info, const char *name,
                         struct warnings *warnings);

/* Whether perf made it, so that its samples are just as the kernel wrote them. */
static inline bool recording_info_is_perfs(const struct recording_info *info)
{
    return info->tool_version && *info->tool_version >= '0' && *info->tool_version <= '9';
}

/* NULL if it has none for the path. `untyped` is the info, as machine_options gives it. */
const struct build_id *recording_info_build_id(void *untyped, const char *path);
/* Whether any event is a tracepoint whose "system:name" matches. */
bool recording_info_has_tracepoint(const struct recording_info *info, const char *glob);
/* The first event with this name, or of the tracepoint "system:name"; else NULL. */
const struct event_desc *recording_info_event(const struct recording_info *info, const char *name);
