/* What is known of system calls on each architecture: names, numbers, arguments and errors. It all
 * comes from the files in data/, is constant, and may be used from any thread. */
#pragma once

#include "base/arch.h"
#include "base/common.h"
#include "syscall/copy.h"

#define SYSCALL_MOST_ARGUMENTS COPY_ARGUMENTS
#define SYSCALL_LARGEST_ERRNO 4095

/* How an argument or a result reads. */
enum syscall_kind {
    SYSCALL_INT,      /* 32 bits, signed */
    SYSCALL_UNSIGNED, /* 32 bits */
    SYSCALL_LONG,
    SYSCALL_SIZE,
    SYSCALL_HEX, /* a pointer, or bits without names */
    SYSCALL_HEX32,
    SYSCALL_OCTAL,
    SYSCALL_FD,
    SYSCALL_CONSTANTS,
    SYSCALL_FILE_MODE,
    SYSCALL_WAIT_STATUS,
    SYSCALL_SIGNALS, /* a set of them */
    SYSCALL_HANDLER,
    SYSCALL_LIMIT,
    SYSCALL_IOCTL_REQUEST,
    /* These lie in memory. */
    SYSCALL_STRUCTURE,
    SYSCALL_SIGNAL_INFO,
    SYSCALL_STRING, /* a path, or another terminated string */
    SYSCALL_TEXT,   /* the same with a length */
    SYSCALL_DATA,   /* the program's own, which is copied only on request */
    SYSCALL_WORDS,  /* pointers to strings, up to a null one */
    SYSCALL_SOCKADDR,
    SYSCALL_FD_SET,
    /* The meaning of these three depends on an earlier argument. */
    SYSCALL_FCNTL_ARGUMENT,
    SYSCALL_PROTOCOL,
    SYSCALL_SOCKET_OPTION,
    /* Results only. */
    SYSCALL_CHILD, /* the call returns in a new task too */
    SYSCALL_NEVER,
    SYSCALL_CONNECTION, /* a descriptor that is shown with its ends */
    SYSCALL_MESSAGES,   /* how many were sent or received */
};

/* Which way data goes through a descriptor. */
enum syscall_flow {
    FLOW_NONE,
    FLOW_SOURCE,
    FLOW_SINK,
};

/* Also a field of a structure. */
struct syscall_argument {
    const char *name; /* the kernel's */
    enum syscall_kind kind;
    unsigned table; /* which set of constants, or which structure */
    enum syscall_flow flow;
    bool is_pointer;       /* to its kind */
    struct copy_rule copy; /* what the table says of it */
    /* Of a field. */
    bool is_filled;
    uint8_t offset, size;
};

struct syscall {
    const char *name;
    const struct syscall_argument *arguments;
    unsigned argument_count;
    enum syscall_kind result;
};

struct syscall_number {
    uint32_t number;
    const struct syscall *call;
};

/* Each of these gives NULL for what it does not know. */
const struct syscall *syscall_find(enum arch arch, int64_t number);
const char *syscall_name(enum arch arch, int64_t number);
/* -1 if the architecture has no such call. */
int64_t syscall_number(enum arch arch, const char *name);
/* The name in "sys_enter_NAME" differs for a few calls: "newfstat" gives "fstat". */
const char *syscall_name_of_tracepoint(const char *name);
bool syscall_is_futex(enum arch arch, int64_t number);
/* Every call of an architecture, by ascending number. */
size_t syscall_count(enum arch arch);
struct syscall_number syscall_at(enum arch arch, size_t index);

/* Room for any name that syscall_label makes. */
#define SYSCALL_LABEL_SIZE 32
/* The call's name, or else "syscall_NUMBER" in `buffer`. */
const char *syscall_label(enum arch arch, int64_t number, char buffer[SYSCALL_LABEL_SIZE]);

/* The architecture of the 32-bit calls that a kernel also takes, or ARCH_UNKNOWN. */
enum arch syscall_compat_arch(enum arch arch);

static inline bool syscall_arch_is_32_bit(enum arch arch)
{
    return arch == ARCH_I386 || arch == ARCH_ARM;
}

/* The errno that a result stands for, or 0. */
static inline int syscall_errno(int64_t result)
{
    return result < 0 && result >= -SYSCALL_LARGEST_ERRNO ? (int)-result : 0;
}

/* "ENOENT" and "No such file or directory" for 2; NULL if unknown. */
const char *errno_name(enum arch arch, int number);
const char *errno_text(enum arch arch, int number);
