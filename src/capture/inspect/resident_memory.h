/* Reads another process's memory without changing it. A page that was never written, or is swapped
 * out, is not read, because that would bring it in. */
#pragma once

#include <sys/types.h>

#include "base/common.h"

/* What stands for the bytes of such a page. No return address is made of it. */
#define ABSENT_BYTE 0xff

/* Fills the whole buffer. False if any of it is ABSENT_BYTE for want of the real bytes. */
bool resident_memory_read(pid_t tid, uint64_t address, void *buffer, size_t size);
