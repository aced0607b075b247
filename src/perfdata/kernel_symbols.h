/* Names the kernel's functions that a capture's samples pass through, in records for its files. The
 * kernel's list is read on a thread, from the first such sample on. One thread at a time. */
#pragma once

#include <stdatomic.h>

#include "base/output.h"
#include "base/parallel.h"
#include "machine/machine.h"
#include "perfdata/info.h"

struct kernel_symbols {
    struct recording_info *info;
    bool fills_cache;
    struct warnings unheard;
    struct image_store *images;
    struct machine *machine; /* has only the kernel's mappings */
    struct side_job loader;
    atomic_bool is_loaded;

    u64_table addresses; /* in order of appearance */
    uint64_t last_address;
    size_t addresses_named;
    u64_table functions; /* by the first address that a record covers */
    struct output records;
};

/* Borrows `info`. With `fills_cache` the list goes to the build-id cache first, so that the kernel
 * prints it only once. */
MUST_CHECK struct error *kernel_symbols_init(struct kernel_symbols *symbols,
                                             struct recording_info *info, bool fills_cache);
void kernel_symbols_deinit(struct kernel_symbols *symbols);

void kernel_symbols_note(struct kernel_symbols *symbols, struct record record);
/* The records for all samples so far, which begin with those of the last call. While the list is
 * being read there are none, unless `waits`. */
struct bytes kernel_symbols_records(struct kernel_symbols *symbols, bool waits);

/* Gives the functions in the payload of such a record to the machine's images. False if it is
 * malformed. They can be found after kernel_symbols_settle. */
bool kernel_symbols_apply(const struct machine *machine, struct cursor payload);
void kernel_symbols_settle(const struct machine *machine);
