/* When the kernel was dropping events. A LOST record marks only the end of such a time; it began
 * after the ring's previous record. A zeroed one is empty. */
#pragma once

#include "pipeline/scan/scan.h"

struct losses {
    /* By ascending `until`. Each `from` is also the earliest of all that follow it. */
    VECTOR(struct interval) times;
    u64_table latest_by_cpu; /* from earlier windows */
};

/* Works out the times of the scan's reports of loss, for the window that ends at `until`. */
void losses_update(struct losses *losses, struct scan *scan, uint64_t until);
bool losses_cover(const struct losses *losses, uint64_t moment);
void losses_deinit(struct losses *losses);
