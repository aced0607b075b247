/* Runs a heap walk in stint, on what a process's memory holds now. A zeroed one is ready. One
 * thread at a time. */
#pragma once

#include "runtime/code_table.h"

struct heap_reader {
    struct code_table codes;
    struct heap_walk *walk;
    struct code_description *description;
};

struct heap_thread {
    int32_t tid;   /* as its own process knows it */
    uint64_t hint; /* 0 at first; kept between reads, it saves a search */
};

/* False if the frames cannot be read. A thread that runs none of the language has none. */
bool heap_reader_read(struct heap_reader *reader, struct runtime_process *process,
                      struct heap_thread *thread, struct language_stack *stack);
void heap_reader_deinit(struct heap_reader *reader);
