/* The part of a pprof profile that describes code: its mappings, locations and functions, and the
 * strings of the whole. Everything is numbered by content. */
#pragma once

#include "analysis/profile/frame_table.h"
#include "export/protobuf.h"
#include "import/pprof_fields.h"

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
