/* Walks a copy of a user stack by its code's call-frame information. It knows nothing of
 * processes, paths or symbols: the caller says which module holds an address.
 *
 * A step tries .eh_frame, .debug_frame, code known by its bytes (PLT stubs, signal trampolines,
 * prologues), the debug file, and the entry point as a root. Most rows reduce to a small rule for
 * three registers, which each thread caches; the rest are interpreted every time. If one of those
 * needs a register that a rule did not track, the walk starts again by rows alone.
 *
 * Without a row, a step reads the code as far as its return, or else follows the frame pointer. A
 * walk that stops early is finished from the kernel's frame-pointer chain.
 *
 * Limits. The frame pointer is followed only upward, inside the copy and to mapped code, but
 * generated code that has not set it up still hides its caller. Little-endian x86-64, i386 and
 * arm64 only, and instructions are read only on x86. */
#pragma once

#include "base/arch.h"
#include "base/common.h"

/* The unwind tables of one ELF file. Rules are compiled when first needed. Safe across threads. */
struct unwind_module;

/* `file` is the whole ELF file, and outlives the module. `debug_file` is called at most once, when
 * the file's own tables miss, for a separate file with .debug_frame; it may be NULL. Parses nothing
 * yet. A file that is empty or not ELF gives a module without rules. */
struct unwind_module *
unwind_module_create(struct bytes file, struct bytes (*debug_file)(void *context), void *context);
void unwind_module_destroy(struct unwind_module *module);

enum unwind_code_kind {
    UNWIND_CODE_NONE,   /* nothing executable is mapped there, so it is no return address */
    UNWIND_CODE_MODULE, /* from a file */
    UNWIND_CODE_JIT,    /* generated: follow the frame pointer */
};

struct unwind_code {
    enum unwind_code_kind kind;
    struct unwind_module *module;
    uint64_t offset; /* in the module's file */
};

struct rule;
struct stack_copy;
struct unwind_request;

/* A frame that no table covers, for a language's runtime to step from. Only on x86-64. */
struct foreign_frame {
    uint64_t ip, sp, fp;
    bool is_return; /* `ip` follows a call */
    bool is_in_file;
    const struct stack_copy *stack;
    const struct unwind_request *request;
};

enum foreign_step {
    FOREIGN_NOT_MINE,
    FOREIGN_STEPPED, /* `ip`, `sp` and `fp` are now the caller's */
    FOREIGN_OUTSIDE_COPY,
    FOREIGN_STUCK,
};

struct unwind_request {
    enum arch arch; /* of the process: ARCH_I386 for PERF_SAMPLE_REGS_ABI_32 on x86-64 */
    /* PERF_SAMPLE_REGS_USER: one value for each bit of the mask, in the kernel's numbering. */
    uint64_t register_mask;
    const uint64_t *registers;
    struct bytes stack; /* the valid part of PERF_SAMPLE_STACK_USER, from the stack pointer up */
    /* Called once for each frame, so it should be quick. A return address comes already stepped
     * back into its call. */
    struct unwind_code (*find_code)(void *context, uint64_t address);
    /* Told the rule of each frame, by that same address. May be NULL. */
    void (*note_rule)(void *context, uint64_t address, const struct rule *rule);
    /* For generated code, by that address again: the .eh_frame that its runtime gave, if any, and
     * the offset in the code. False if there will never be one. May be NULL. */
    bool (*find_generated)(void *context, uint64_t address, struct bytes *eh_frame,
                           uint64_t *offset);
    /* Asked first about each frame without a table, of which no rule is then noted. May be NULL. */
    enum foreign_step (*step_foreign)(void *context, struct foreign_frame *frame);
    void *context;
    uint64_t *stack_pointers; /* gets that of each frame, as `addresses` does; may be NULL */
    bool starts_in_call;      /* the instruction pointer is a return address */
    /* The return addresses that the kernel found by frame pointers from the same registers, as
     * unaligned 64-bit words. May be empty, and is not used with `stack_pointers`. */
    struct bytes frame_pointer_chain;
};

enum unwind_outcome {
    UNWIND_COMPLETE,      /* reached the thread's first frame */
    UNWIND_SHORT_STACK,   /* needed bytes beyond the copy */
    UNWIND_OTHER_STACK,   /* a signal handler ran on a stack of its own, and only that was copied */
    UNWIND_MISSING_RULES, /* code whose binary or tables are not at hand */
    UNWIND_BAD_FRAME,     /* a step that led nowhere */
    UNWIND_TOO_DEEP,      /* filled the caller's array */
    UNWIND_FOREIGN_STUCK,
};

/* One thread's cache of rules. It must not outlive the modules that it has seen. */
struct unwinder;
struct unwinder *unwinder_create(void);
void unwinder_destroy(struct unwinder *unwinder);

/* Fills `addresses`, leaf first, as the kernel fills a call chain: the instruction pointer, then
 * return addresses. A frame that a signal interrupted is given as its address plus 1, so that a
 * reader steps back from every frame but the first in the same way. No address is invented. */
enum unwind_outcome unwinder_walk(struct unwinder *unwinder, const struct unwind_request *request,
                                  uint64_t *addresses, size_t most, size_t *count);

/* The address at which the request's stack starts; 0 if that is not among its registers. */
uint64_t unwind_stack_pointer(const struct unwind_request *request);

/* The registers that perf samples for --call-graph dwarf, and the fewest that a walk needs. 0 for
 * an architecture that cannot be unwound. */
uint64_t unwind_all_registers(enum arch arch);
uint64_t unwind_needed_registers(enum arch arch);
/* The stack pointer and then the instruction pointer. */
uint64_t unwind_position_registers(enum arch arch);

/* Whether the function at this offset has set up a frame pointer there. A frame-pointer chain that
 * passes through one that has not is missing callers. */
enum frame_pointer_use {
    FRAME_POINTER_UNKNOWN,
    FRAME_POINTER_KEPT,
    FRAME_POINTER_OMITTED,
};
enum frame_pointer_use unwind_frame_pointer_use(struct unwind_module *module, uint64_t offset);
