/* Turns the locations of a pprof profile into frames, each when it is first used. */
#pragma once

#include "import/pprof_tables.h"

struct pprof_location {
    uint64_t key;
    uint32_t first, count; /* in `handles`, from the innermost inlined function out */
    uint32_t innermost;    /* the first of those again, since most have no other */
    uint32_t own;          /* what has the self time, or 0 for the innermost */
    bool is_named;
    const char *problem;
};

struct pprof_frames {
    const struct pprof_tables *tables;
    struct importer *importer;
    TABLE(struct pprof_location) locations;
    VECTOR(uint32_t) handles;
    bool is_ours; /* then self time goes to the real function, as in the recording that it was */
};

/* Brings these locations into the cache together, which is far quicker than one by one. */
void pprof_frames_fetch(const struct pprof_frames *frames, const number_list *ids);
/* Valid until the next call. */
const struct pprof_location *pprof_frames_find(struct pprof_frames *frames, uint64_t id);
/* Which of LACKS_OBJECTS and LACKS_LINES hold. */
unsigned pprof_frames_lack(const struct pprof_tables *tables);
void pprof_frames_deinit(struct pprof_frames *frames);
