/* The constants of perf.data, and of the one record type that stint adds to it. docs/format.md
 * describes that record; a released value here never changes its meaning. */
#pragma once

#include "event/named_frame.h"
#include "event/record.h"

#define FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */
#define OLD_FILE_MAGIC "PERFFILE"
#define PIPE_HEADER_SIZE 16
#define FEATURE_BITS 256
/* The largest that perf 6.1 accepts, and all that stint sets fits in it. */
#define WRITTEN_ATTR_SIZE 128

struct file_section {
    uint64_t offset, size;
};

struct file_header {
    uint64_t magic, size, attr_size;
    struct file_section attrs, data, event_types;
    uint64_t features[FEATURE_BITS / 64];
};

/* Whether 16 bytes are the start of a recording, and in which byte order. */
static inline bool header_has_magic(const uint8_t *start, bool *swap)
{
    if (!memcmp(start, OLD_FILE_MAGIC, 8) || !memcmp(start, "ELIFFREP", 8)) {
        *swap = load_u64(start + 8, false) > UINT32_MAX;
        return true;
    }
    *swap = load_u64(start, true) == FILE_MAGIC;
    return load_u64(start, *swap) == FILE_MAGIC;
}

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID,
    FEATURE_HOSTNAME,
    FEATURE_OS_RELEASE,
    FEATURE_VERSION,
    FEATURE_ARCH,
    FEATURE_NR_CPUS,
    FEATURE_CPU_DESC,
    FEATURE_CPU_ID,
    FEATURE_TOTAL_MEMORY,
    FEATURE_COMMAND_LINE,
    FEATURE_EVENT_DESC,
    FEATURE_BRANCH_STACK = 15,
    FEATURE_GROUP_DESC = 17,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_CLOCK_ID = 23,
    FEATURE_DIR_FORMAT,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_END,
};

#define BUILD_ID_MISC_HAS_SIZE (1u << 15)
#define EVENT_UPDATE_NAME 2

#define EXTENSION_RECORD RECORD_EVENT_TYPE
#define EXTENSION_MAGIC "stint\xd1\x7e\xe5"
#define EXTENSION_VERSION 1
#define EXTENSION_LARGEST_PAYLOAD 16384

/* The size of the obsolete record whose type it has. Newer versions of perf warn of a shorter one.
 */
#define EXTENSION_SMALLEST 80

/* `length` bytes follow, then zeroes up to a multiple of 8 and to the smallest size. */
struct extension_header {
    struct perf_event_header record;
    char magic[8];
    uint16_t version, kind;
    uint32_t length;
};

enum extension_kind {
    EXTENSION_SEAL = 1,      /* struct seal */
    EXTENSION_PREAMBLE,      /* a piece of the description of the recording, as pipe records */
    EXTENSION_PREAMBLE_END,  /* struct preamble_end */
    EXTENSION_FLAGGED_EVENT, /* u64: the index of an event whose samples carry flags */
    EXTENSION_JIT_DATA,      /* u32 pid, u32 format, then a piece of a perf map or a jitdump */
    EXTENSION_ENDING,        /* struct ending */
    EXTENSION_MORE_IDS, /* u64: the index of an event, then ids that its ATTR record had no room for
                         */
    /* u64 user, u64 system: the target's, where the kernel was not sampled; u64: the end time;
     * struct command_end */
    EXTENSION_CPU_TIME,
    EXTENSION_COUNTED_EVENT,  /* u64: the index of an event whose samples each stand for many */
    EXTENSION_NAMED_FRAME,    /* u32 number, u32 line, then its function, object and file */
    EXTENSION_STACK_FAULT,    /* u32 cause of truncation, then what to say of it */
    EXTENSION_WARNING,        /* what the recorder knew to be missing: a code, then a message */
    EXTENSION_EVENT_COST,     /* u64: the index of an event, then struct event_cost */
    EXTENSION_COMMAND_LINE,   /* struct command_line_head, then the words, each terminated */
    EXTENSION_KERNEL_SYMBOLS, /* for each: u64 start, u32 size, u32 padding before it, its name */
};

/* The fifth text of a named frame whose function is spelled with its signature. */
#define FRAME_HAS_SIGNATURE "c++"

enum command_fate {
    COMMAND_UNKNOWN,   /* there was no command, or the recording does not say */
    COMMAND_EXITED,    /* `number` is its exit status */
    COMMAND_KILLED,    /* `number` is the signal */
    COMMAND_UNFINISHED /* it still ran when the capture stopped */
};

struct command_end {
    uint32_t fate, number;
};

#define LONGEST_RECORDED_WORDS 4096

struct command_line_head {
    int32_t pid;
    uint32_t unused;
    uint64_t time; /* any at which the process had these words */
};

/* In place of the magic: the rest of the record is a table of features, for perf to use while the
 * file is unfinished. */
#define INTERIM_TABLE_TAG "stint-ft"

/* The largest record, after the padding of its seal. */
#define SEAL_LARGEST_BLOCK (65536 + EXTENSION_SMALLEST)
#define SEAL_IS_LAST 1u

/* Vouches for the block that follows it: its own record's padding, and then whole records. */
struct seal {
    uint64_t checksum; /* of the rest of this struct and the block */
    uint64_t position; /* of the seal's own record in the file */
    uint64_t samples_before;
    uint32_t size, flags;
};

/* Without padding, which older files lack. */
#define SEAL_RECORD_SIZE (sizeof(struct extension_header) + sizeof(struct seal))

struct preamble_end {
    uint64_t size; /* of all the pieces */
    /* Of what precedes the first seal, apart from the header of a file, which changes at the end.
     */
    uint64_t prefix_checksum;
};

/* In the last block of a file: vouches for what lies outside the data. */
struct ending {
    uint64_t header_checksum, trailer_checksum, trailer_size;
};

/* The kind and payload of a record that is ours and of a version that we read; else kind 0. */
struct extension {
    uint16_t kind, version;
    struct cursor payload;
};

static inline struct extension extension_of(struct record record, bool swap)
{
    struct cursor body = record_body(record, swap);
    const uint8_t *magic = record.type == EXTENSION_RECORD ? cursor_take(&body, 8) : NULL;
    if (!magic || memcmp(magic, EXTENSION_MAGIC, 8) != 0)
        return (struct extension){0};
    uint16_t version = cursor_u16(&body), kind = cursor_u16(&body);
    struct cursor payload = cursor_split(&body, cursor_u32(&body));
    return (struct extension){version == EXTENSION_VERSION ? kind : 0, version, payload};
}
