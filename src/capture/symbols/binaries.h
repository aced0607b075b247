/* Holds on to the binaries that a capture's processes map. Each is opened as soon as its mapping is
 * seen, so it is still the right one if its path is replaced or its container exits. One thread,
 * except for `held`. */
#pragma once

#include "capture/symbols/binary_users.h"
#include "event/side_record.h"

struct file_identity {
    uint64_t device, inode, generation;
};

struct identified_file {
    struct file_identity key;
    struct build_id id;
    bool known;
};

struct binaries {
    struct held_files *held; /* for image_options */
    struct binary_users users;
    TABLE(struct identified_file) identified; /* of what ran at the start */
    TABLE(struct identified_file) made; /* by the time of change, in place of the generation */
    int32_t last_sampled;               /* -1 before the first sample */
};

void binaries_init(struct binaries *binaries, struct warnings *warnings);
/* `side` is an MMAP2 whose bytes may be changed: one without a build id gets its file's. */
void binaries_note_mapping(struct binaries *binaries, const struct side_record *side);
/* The file of an MMAP2, or NULL. The caller destroys it. */
struct elf_file *binaries_open_mapped(const struct side_record *side);
/* Whether a mapping is anonymous code that has taken the place of a binary's. */
bool binaries_are_covered_by(const struct binaries *binaries, const struct side_record *side);
void binaries_note_fork(struct binaries *binaries, const struct side_record *side);
void binaries_note_sampled_process(struct binaries *binaries, int32_t pid);

static inline void binaries_note_sample(struct binaries *binaries, int32_t pid)
{
    if (UNLIKELY(pid != binaries->last_sampled))
        binaries_note_sampled_process(binaries, pid);
}

/* Puts those of the processes that had samples into the build-id cache. */
MUST_CHECK struct error *binaries_cache(struct binaries *binaries, const char *folder);
void binaries_deinit(struct binaries *binaries);
