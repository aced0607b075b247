/* Turns a probe point into addresses in a binary or the kernel. One thread at a time. */
#pragma once

#include "probe/btf.h"
#include "probe/code/binary.h"
#include "probe/code/source.h"
#include "probe/definition.h"

/* All NULL is the running kernel with its modules. */
struct probe_target_options {
    const char *binary; /* a path, a command or a library's name */
    const char *module; /* a name, or the path of a .ko file */
    const char *vmlinux;
    bool no_inlines;
};

struct probe_target {
    bool is_kernel, no_inlines;
    struct probe_binary *binary; /* in the kernel: vmlinux, if there is one */
    char *module;

    struct probe_functions all; /* of `binary`, once needed */
    struct kernel_types *types;
    char *types_module;
    uint64_t running_start;
};

/* `target` starts zeroed, and needs its deinit even after a failure. */
MUST_CHECK struct error *probe_target_init(struct probe_target *target,
                                           const struct probe_target_options *options);
void probe_target_deinit(struct probe_target *target);
/* For messages: the binary's path, the module, or "the kernel". */
const char *probe_target_name(const struct probe_target *target);
MUST_CHECK struct error *probe_target_functions(struct probe_target *target, const char *pattern,
                                                struct probe_functions *functions);
/* The address of _stext, in vmlinux or in the running kernel. */
uint64_t probe_target_kernel_start(struct probe_target *target, bool as_linked);
/* The instances that a definition's function and file name. Fails if there are none. */
MUST_CHECK struct error *probe_target_instances(struct probe_target *target,
                                                const struct probe_definition *definition,
                                                instance_list *instances);

struct probe_place {
    const char *name;               /* of the function in the source */
    struct probe_function function; /* the symbol that holds the place */
    uint64_t offset;                /* from that symbol */
    bool is_linked;                 /* the symbol is `binary`'s, not the running kernel's */
    bool has_instance;
    struct instance instance;
};

/* A zeroed list is empty. It borrows from the target. */
struct probe_places {
    VECTOR(struct probe_place) list;
    struct probe_functions functions;
};

/* Finds at least one place, or fails. Not for markers or plain addresses. */
MUST_CHECK struct error *probe_places_find(struct probe_target *target,
                                           const struct probe_definition *definition,
                                           struct probe_places *places);
void probe_places_deinit(struct probe_places *places);
/* Fills a zeroed scope. May move a place from a function's entry to past its prologue. */
MUST_CHECK struct error *probe_place_scope(struct probe_target *target, struct probe_place *place,
                                           bool at_return, struct scope *scope);
