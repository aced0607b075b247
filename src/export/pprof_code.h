/* The part of a pprof profile that describes code: its mappings, locations and functions, and the
 * strings of the whole. Everything is numbered by content. */
#pragma once

#include "analysis/profile/frame_table.h"
#include "export/protobuf.h"

/* The fields of the Profile message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_SAMPLE_TYPE,
};

/* The fields of the messages inside it. */
enum {
    VALUE_TYPE = 1,
    VALUE_UNIT
};
enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_STRING,
    LABEL_NUMBER
};
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE
};

struct pprof {
    struct output profile;         /* the whole message, before compression */
    struct output message, detail; /* for its members, and for theirs */
    struct interner strings;
    struct output escaped;
};

void pprof_init(struct pprof *pprof);
void pprof_deinit(struct pprof *pprof);
/* The index of a name in the string table. What is not valid text becomes \xNN. */
uint32_t pprof_string(struct pprof *pprof, const char *text);
/* A ValueType, as this field of the profile. */
void pprof_write_type(struct pprof *pprof, unsigned field, const char *type, const char *unit);
/* Writes the locations whose entry of `ids` is not 0, and sets that entry to their id. */
void pprof_write_code(struct pprof *pprof, const struct catalog *catalog,
                      const struct frame_table *frames, uint32_t *ids);
