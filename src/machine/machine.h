/* The tasks and address spaces of the recorded machine through time. Records are applied in the
 * order of their moments; afterwards any moment can be asked about, in any order. One writer, or
 * many readers. */
#pragma once

#include "base/table.h"
#include "event/side_record.h"
#include "image/image.h"
#include "machine/address_space.h"

struct machine_options {
    struct image_store *images;
    /* For images that only this boot had, such as JIT code. May be the same store. */
    struct image_store *local_images;
    /* The build id that the recording's list has for a path, or NULL. */
    const struct build_id *(*find_build_id)(void *context, const char *path);
    /* The name under which that list has the kernel, or NULL. */
    const char *(*find_kernel_path)(void *context);
    void *context;
};

/* A task during a stretch of time in which nothing about it changed. */
struct task_view {
    const char *comm; /* NULL if never recorded; valid until machine_forget */
    int32_t pid;      /* the latest process that had this tid; else the one that was asked about */
    uint32_t incarnation;              /* differs after the tid is reused, and after an exec */
    const struct address_space *space; /* NULL if nothing was ever mapped */
    struct interval valid;
};

struct known_cgroup {
    uint64_t key; /* its id */
    char *path;
    bool is_gone; /* for whoever sweeps the table; the kernel does not record it */
};

typedef TABLE(struct known_cgroup) cgroup_table;

struct machine;

struct machine *machine_create(const struct machine_options *options);
void machine_destroy(struct machine *machine);

/* Whether machine_apply has any use for this type of record. */
bool machine_wants(uint32_t type);
void machine_apply(struct machine *machine, const struct side_record *side);
/* For the program that the process runs as of the latest record. Takes over the text. */
void machine_set_command_line(struct machine *machine, int32_t pid, char *text);
/* Frees the tasks that exited before `moment`, so that a live view does not grow. */
void machine_forget(struct machine *machine, uint64_t moment);

struct task_view machine_task(const struct machine *machine, int32_t pid, int32_t tid,
                              uint64_t moment);
/* Of a task's `space`. NULL if none was recorded. */
const char *machine_command_line(const struct address_space *space);
/* NULL if none was recorded. */
const char *machine_cgroup_path(const struct machine *machine, uint64_t id);
/* So that a live capture can take out those that were removed, and free their paths. */
cgroup_table *machine_cgroups(struct machine *machine);
const struct address_space *machine_kernel(const struct machine *machine);

/* Every image that was mapped executable, in order of first appearance. */
size_t machine_image_count(const struct machine *machine);
struct image *machine_image(const struct machine *machine, size_t index);

/* Where the generated code at `address` of a process's `space` has its name. A forked process may
 * compile into a `mapping` that it inherited, so its own names go before its ancestors'. Narrows
 * `valid` as image_jit_offset does. */
struct named_place machine_jit_place(const struct machine *machine,
                                     const struct address_space *space,
                                     const struct mapping *mapping, uint64_t address, uint64_t time,
                                     struct interval *valid);
