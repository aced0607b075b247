#include "capture/inspect/resident_memory.h"

#include <fcntl.h>

#include "base/file.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)

static int open_in_proc(pid_t tid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Not process_vm_readv, which gives the process its own copy of a page that it shares since a fork.
 */
bool resident_memory_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    memset(buffer, ABSENT_BYTE, size);
    if (!size || address + size < address)
        return !size;
    AUTO_CLOSE int pagemap = open_in_proc(tid, "pagemap");
    AUTO_CLOSE int memory = open_in_proc(tid, "mem");
    const uint64_t page = (uint64_t)getpagesize(), first = address / page;
    const size_t count = (address + size - 1) / page - first + 1;
    AUTO_FREE uint64_t *entries = xcalloc(count, sizeof *entries);
    if (pread_fully(pagemap, entries, count * sizeof *entries, first * sizeof *entries) < 0)
        return false;
    size_t copied = 0;
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && entries[end] & PAGE_IS_PRESENT;)
            end++;
        uint64_t from = MAX(address, (first + start) * page);
        uint64_t until = MIN(address + size, (first + end) * page);
        ssize_t got = from < until ? pread_fully(memory, (char *)buffer + (from - address),
                                                 until - from, from)
                                   : 0;
        copied += (size_t)MAX(got, 0);
    }
    return copied == size;
}
