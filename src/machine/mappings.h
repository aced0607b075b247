/* Decides which image a mapping record stands for, and names it as perf does. */
#pragma once

#include "machine/machine.h"

struct mapped_image {
    struct image *key;
    struct unwind_slot *unwind;
};

struct mapping_maker {
    struct machine_options options;
    TABLE(struct mapped_image) mapped; /* the executable ones */
};

struct mapping mapping_for_process(struct mapping_maker *maker, const struct mmap_record *mmap,
                                   int32_t pid, uint32_t incarnation);
/* The image of a process's generated code. Safe across threads. */
struct image *mapping_jit_image(const struct mapping_maker *maker, int32_t pid,
                                uint32_t incarnation);
/* False for a record that names neither the kernel nor a module. */
bool mapping_for_kernel(struct mapping_maker *maker, const struct mmap_record *mmap,
                        struct mapping *mapping);
/* Generated kernel code is an IMAGE_OTHER whose name is that of its one function. */
struct mapping mapping_for_kernel_symbol(struct mapping_maker *maker, const char *name,
                                         uint64_t address);
/* The unwind tables of a mapping that has an `unwind` slot. Safe across threads. */
struct unwind_module *mapping_unwind_module(const struct mapping *mapping);
void mapping_maker_deinit(struct mapping_maker *maker);
