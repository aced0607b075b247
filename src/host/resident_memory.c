#include "host/resident_memory.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)

static int open_in_proc(pid_t tid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Not process_vm_readv, which gives the process its own copy of a page that it shares since a fork.
 */
int resident_memory_open(struct resident_memory *memory, pid_t tid)
{
    memory->pagemap = open_in_proc(tid, "pagemap");
    memory->contents = memory->pagemap < 0 ? -1 : open_in_proc(tid, "mem");
    return memory->contents < 0 ? errno : 0;
}

void resident_memory_close(struct resident_memory *memory)
{
    closep(&memory->pagemap);
    closep(&memory->contents);
}

enum page_state resident_memory_read_page(const struct resident_memory *memory, uint64_t address,
                                          void *buffer, size_t size)
{
    uint64_t entry;
    if (pread(memory->pagemap, &entry, sizeof entry,
              (off_t)(address / (uint64_t)getpagesize() * sizeof entry)) != sizeof entry)
        return PAGE_GONE;
    if (!(entry & PAGE_IS_PRESENT))
        return entry & PAGE_IS_SWAPPED ? PAGE_SWAPPED : PAGE_UNTOUCHED;
    return pread(memory->contents, buffer, size, (off_t)address) == (ssize_t)size ? PAGE_PRESENT
                                                                                  : PAGE_GONE;
}

bool resident_memory_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    memset(buffer, ABSENT_BYTE, size);
    if (!size || address + size < address)
        return !size;
    CLEANUP(resident_memory_close) struct resident_memory memory;
    if (resident_memory_open(&memory, tid))
        return false;
    const uint64_t page = (uint64_t)getpagesize(), first = address / page;
    const size_t count = (address + size - 1) / page - first + 1;
    AUTO_FREE uint64_t *entries = xcalloc(count, sizeof *entries);
    if (pread_fully(memory.pagemap, entries, count * sizeof *entries, first * sizeof *entries) < 0)
        return false;
    size_t copied = 0;
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && entries[end] & PAGE_IS_PRESENT;)
            end++;
        uint64_t from = MAX(address, (first + start) * page);
        uint64_t until = MIN(address + size, (first + end) * page);
        ssize_t got = from < until ? pread_fully(memory.contents, (char *)buffer + (from - address),
                                                 until - from, from)
                                   : 0;
        copied += (size_t)MAX(got, 0);
    }
    return copied == size;
}
