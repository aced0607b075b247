/* What stint needs of a language's runtime. To add one, fill in this table in a folder of its own,
 * and add a row to runtimes.def. A runtime only reads the process, on x86-64. One thread at a time.
 */
#pragma once

#include "image/elf/elf_file.h"
#include "runtime/frame_names.h"
#include "runtime/heap_walk.h"
#include "runtime/remote.h"
#include "unwind/language_stack.h"
#include "unwind/unwind.h"

#define LONGEST_VERSION 48

enum recognition {
    RUNTIME_ABSENT, /* or, for a process, not yet started */
    RUNTIME_KNOWN,
    RUNTIME_UNKNOWN_VERSION,
};

struct runtime_binary {
    const struct runtime_kind *kind;
    enum recognition recognition;
    char version[LONGEST_VERSION];
    struct interval addresses; /* all that it loads, without the bias */
    void *facts;               /* `facts_size` bytes, which own nothing */
};

/* One runtime in one process. */
struct runtime_process {
    const struct runtime_binary *binary;
    uint64_t bias; /* added to an address in the binary, it gives that in the process */
    struct remote memory;
    struct frame_names *names;
    char version[LONGEST_VERSION]; /* the binary's, unless `attach` knows better */
    enum recognition attachment;
    bool has_own_names; /* it writes a perf map or a jitdump that is up to date */
    void *state;        /* `state_size` bytes, zeroed at first */
};

struct runtime_kind {
    const char *name;   /* as its users know it */
    const char *object; /* of its frames */
    const char *remedy; /* what gives names for a version that is not known */
    size_t facts_size, state_size;
    bool perf_map_goes_stale; /* its map is written once, and not as code comes and goes */

    /* Fills in the zeroed facts, and the version. */
    enum recognition (*recognise)(const struct elf_file *file, void *facts,
                                  char version[LONGEST_VERSION]);

    /* A runtime whose frames are on the native stack has the next four. */

    /* Before `step` or `name_address`, until it gives RUNTIME_KNOWN. */
    enum recognition (*attach)(struct runtime_process *process);
    /* Frees what the state owns, whether it was attached or not. */
    void (*detach)(struct runtime_process *process);
    /* Asked about each frame that no table covers. Adds the functions that run in it to `frames`.
     */
    enum foreign_step (*step)(struct runtime_process *process, struct foreign_frame *frame,
                              placed_frames *frames);
    /* The number of the innermost function at an address, for a sample without a stack; or 0. */
    uint32_t (*name_address)(struct runtime_process *process, uint64_t address);

    /* A runtime whose frames are on the heap has these two, and its facts are a heap_plan. */
    void (*walk)(struct heap_job *job);
    /* Names a position in the code that `walk` described. The texts go into `scratch`. */
    bool (*name_position)(struct bytes description, uint64_t position, struct frame_name *name,
                          struct output *scratch);
};

#define RUNTIME(name) extern const struct runtime_kind name##_runtime;
#define HEAP_RUNTIME RUNTIME
#include "runtime/runtimes.def"
#undef RUNTIME
#undef HEAP_RUNTIME

/* Whether a runtime gives its frames this object. */
bool runtime_has_object(const char *object);

/* NULL if the file holds no runtime. */
struct runtime_binary *runtime_binary_recognise(const struct elf_file *file);
void runtime_binary_destroy(struct runtime_binary *binary);

void runtime_process_init(struct runtime_process *process, const struct runtime_binary *binary,
                          uint64_t bias, struct remote memory, struct frame_names *names);
/* Whether `step` and `name_address` can be used. Only once it `runs_own_code`, which it generated,
 * is a runtime sure to have started, and so can it be found to be of an unknown version. */
bool runtime_process_attach(struct runtime_process *process, bool runs_own_code);
void runtime_process_deinit(struct runtime_process *process);
