/* Reads another process's memory without changing it. A page that was never written, or is swapped
 * out, is not read, because that would bring it in. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* What stands for the bytes of such a page. No return address is made of it. */
#define ABSENT_BYTE 0xff

/* The program that the process ran when this was opened. After an exec there is nothing to read. */
struct resident_memory {
    int pagemap, contents;
};

enum page_state {
    PAGE_PRESENT,
    PAGE_UNTOUCHED, /* or not mapped; in a mapping of a file, it is as the file has it */
    PAGE_SWAPPED,
    PAGE_GONE, /* with all of the program */
};

/* 0, or an errno. It needs resident_memory_close either way. */
int resident_memory_open(struct resident_memory *memory, pid_t tid);
void resident_memory_close(struct resident_memory *memory);
/* Copies bytes that lie within one page, if that is present. */
enum page_state resident_memory_read_page(const struct resident_memory *memory, uint64_t address,
                                          void *buffer, size_t size);

/* Fills the whole buffer. False if any of it is ABSENT_BYTE for want of the real bytes. */
bool resident_memory_read(pid_t tid, uint64_t address, void *buffer, size_t size);
