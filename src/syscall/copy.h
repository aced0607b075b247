/* What a tracer copies for a call, and the form in which it hands that on. BPF programs include
 * this too. */
#pragma once

#include <linux/types.h>

#define COPY_ARGUMENTS 6
/* In place of an argument's index: the result, and what a field of the piece before points at. */
#define COPY_RESULT 6
#define COPY_INNER 7

#define COPY_LONGEST_STRING 1023
#define COPY_LONGEST_WORDS 4096
#define COPY_LONGEST_PAYLOAD 4096
#define COPY_LONGEST_SOCKADDR 128
#define COPY_MOST_ELEMENTS 64
#define COPY_MOST_MESSAGES 8
#define COPY_MOST_POLLED 8

enum copy_kind {
    COPY_NOTHING,
    COPY_DESCRIPTOR,
    COPY_STRING,
    COPY_WORDS,
    COPY_ARRAY,
    COPY_POLLS,    /* an array of pollfd, and what the first descriptors refer to */
    COPY_VECTORS,  /* an array of iovec, and the payload */
    COPY_MESSAGES, /* one of msghdr or mmsghdr, and their addresses and vectors */
};

enum copy_side {
    SIDE_ENTRY = 1,
    SIDE_SUCCESS = 2,
    SIDE_INTERRUPTION = 4,
};

/* Where the number of elements comes from. */
enum count_source {
    COUNT_ONE,
    COUNT_GIVEN, /* in an int, whose register may hold anything in its upper half */
    COUNT_POINTED,
    COUNT_OF_BYTES, /* in a long */
    COUNT_OF_BITS,
};

/* The top of data/calls.txt explains the members. */
struct copy_rule {
    __u8 kind, sides;
    __u8 source, index, by_result;
    __u8 size;  /* of an element */
    __u16 most; /* elements */
    __u16 operations;
};

/* The descriptors that a call counts for in a summary by path. */
struct path_plan {
    __u8 has_first; /* the first argument */
    __u8 second;    /* the index of the other end of a transfer, or 0 */
    __u8 late;      /* 1 + the index of what to look up again at the exit, or 0 */
    __u8 moves;     /* of enum moves */
};

enum moves {
    MOVES_NOTHING,
    MOVES_BYTES,    /* as many as its result */
    MOVES_MESSAGES, /* as many mmsghdr, at its second argument */
};

struct call_plan {
    __u8 selected, is_exec;
    __u8 copies; /* whether it has any rule */
    struct path_plan paths;
    struct copy_rule rules[COPY_ARGUMENTS + 1];
};

enum piece_kind {
    PIECE_BYTES,
    PIECE_TEXT,        /* a string, or what a descriptor refers to */
    PIECE_WORDS,       /* each with its terminator */
    PIECE_LATER_WORDS, /* all but the first */
    /* These come from BPF programs, and become one of the above as they leave the kernel. */
    PIECE_PATH,         /* its terminated parts, from the last to the first */
    PIECE_REMOVED_PATH, /* the same */
    PIECE_INODE,        /* a struct inode_facts */
    PIECE_SOCKET,       /* a struct socket_facts */
    PIECE_SCRIPT_WORDS, /* an interpreter's, among which is the text of the piece before */
};

/* A call's contents are pieces, each a head and `size` bytes, without padding. */
struct piece_head {
    __u32 address; /* by which an inner piece is recognised: its low half, or a descriptor */
    __u16 size;
    __u8 kind;
    __u8 argument : 3;
    __u8 is_late : 1; /* the call has filled it in */
    __u8 is_cut : 1;
};

#define COPY_ROOM 7900

struct call_copy {
    __u64 arguments[COPY_ARGUMENTS];
    __s64 result;
    __u8 compat, exited;
    __u8 missed; /* a bit for each argument that could not be read at the entry */
    __u32 used;
    __u8 pieces[COPY_ROOM];
    /* Of the argument that is being copied. These come last, so that they are not sent. */
    __u8 argument, is_late, is_filled;
    __u8 is_inner; /* its own piece has been added */
    __u32 address, piece_start, word_offset;
    __u64 next_word, payload_left;
};

/* Whether a signal cut the call short. If that signal kills the thread, the program never gets
 * this result, and the call counts as unfinished. */
static inline __attribute__((always_inline)) int syscall_was_interrupted(__s64 result)
{
    return result == -4 || (result <= -512 && result >= -516);
}

/* A file that is in no folder. */
struct inode_facts {
    __u64 number, magic;
    char name[256];
};

struct socket_facts {
    __u64 inode, peer_inode; /* the second is of a local socket, and may be 0 */
    __u32 netlink_port;
    __u16 family, protocol;
    __u16 ports[2]; /* its own and its peer's, in network order */
    __u8 addresses[2][16];
    __u32 path_size;
    char name[32];  /* of its protocol */
    char path[108]; /* its own, or else its peer's */
};
