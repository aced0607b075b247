/* Copies the perf maps and jitdumps of a capture's processes into it as they grow, so that the
 * names outlive the files. A zeroed one is empty. One thread. */
#pragma once

#include <sys/types.h>

#include "base/output.h"
#include "base/warnings.h"
#include "event/side_record.h"
#include "image/image.h"

struct followed_file {
    uint64_t key; /* the pid and the format */
    int folder;   /* as the process sees it, which outlives its container */
    char *leaf;
    int fd; /* -1 until it appears; kept, because it may be removed before it is all copied */
    ino_t inode;
    uid_t owner;     /* the process's, or UNKNOWN_OWNER */
    int64_t started; /* seconds since 1970; an older file is another process's */
    uint64_t copied;
    bool is_inherited; /* only its parent is known to have generated code */
    bool exited;
};

struct jit_follower {
    TABLE(struct followed_file) files;
    VECTOR(uint64_t) finished; /* the keys of the files that the last copy read to their ends */
    /* The first process that each limit kept names from, or 0. */
    int32_t crowded_out, cut_short;
};

/* Takes any side record. */
void jit_follower_note(struct jit_follower *follower, const struct side_record *side);
/* Appends what the files have gained, as extension records; unless `all`, a few megabytes at most.
 */
void jit_follower_copy(struct jit_follower *follower, struct output *output, bool all);
/* Says which names were left out. */
void jit_follower_warn(const struct jit_follower *follower, struct warnings *warnings);
void jit_follower_deinit(struct jit_follower *follower);
