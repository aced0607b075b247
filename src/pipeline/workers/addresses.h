/* The addresses of a sample that come without a mode: the ends of branches, and data. */
#pragma once

#include "pipeline/workers/worker.h"

/* Looks in the task and in the kernel. */
struct location_id worker_locate_code(struct worker *worker, const struct sample *sample,
                                      uint64_t address);

struct data_place {
    const struct image *image; /* NULL if no recorded mapping holds it */
    const char *name;          /* of the variable or function; else NULL */
    uint64_t offset;           /* within that */
    bool in_kernel;
};

struct data_place worker_locate_data(struct worker *worker, const struct sample *sample,
                                     uint64_t address, bool with_name);
