#include "runtime/process_pages.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parallel.h"
#include "host/maps.h"

/* Wild pointers lead to untouched pages too, and listing the mappings holds up changes to them. */
#define SHORTEST_LISTING_INTERVAL NS_PER_SECOND

static void forget_files(struct process_pages *pages)
{
    vector_for_each (file, &pages->files)
        free(file->path);
    pages->files.count = 0;
}

static void list_files(struct process_pages *pages)
{
    CLEANUP(maps_reader_deinit) struct maps_reader reader;
    maps_reader_open(&reader, pages->pid);
    forget_files(pages);
    for (struct maps_line line; maps_reader_next(&reader, &line);) {
        if (line.inode && line.path[0] == '/' && !line.is_shared)
            vector_push(&pages->files,
                        (struct file_mapping){{line.from, line.until},
                                              line.offset,
                                              line.inode,
                                              xasprintf("/proc/%d/root%s", pages->pid, line.path)});
    }
    pages->files_listed_at = monotonic_ns();
}

static const struct file_mapping *find_file(const struct process_pages *pages, uint64_t address)
{
    vector_for_each (file, &pages->files) {
        if (interval_holds(file->addresses, address))
            return file;
    }
    return NULL;
}

static int open_file(const struct process_pages *pages, const struct file_mapping *file)
{
    AUTO_FREE char *mapping =
        maps_file_link(pages->pid, file->addresses.from, file->addresses.until);
    int fd = file_open_regular(mapping);
    return fd >= 0 ? fd : file_open_regular(file->path);
}

static bool read_from_file(struct process_pages *pages, uint64_t address, uint8_t *page)
{
    if (monotonic_ns() - pages->files_listed_at > SHORTEST_LISTING_INTERVAL)
        list_files(pages);
    const struct file_mapping *file = find_file(pages, address);
    AUTO_CLOSE int fd = file ? open_file(pages, file) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || status.st_ino != file->inode)
        return false;
    memset(page, 0, REMOTE_PAGE_SIZE);
    return pread_fully(fd, page, REMOTE_PAGE_SIZE, address - file->addresses.from + file->offset) >
           0;
}

static enum fetch_result fetch(void *context, uint64_t address, uint8_t page[REMOTE_PAGE_SIZE])
{
    struct process_pages *pages = context;
    if (!pages->is_open && !pages->refusal) {
        pages->refusal = resident_memory_open(&pages->memory, pages->pid);
        pages->is_open = true;
    }
    enum page_state state =
        pages->refusal ? PAGE_GONE
                       : resident_memory_read_page(&pages->memory, address, page, REMOTE_PAGE_SIZE);
    if (state == PAGE_PRESENT || (state == PAGE_UNTOUCHED && read_from_file(pages, address, page)))
        return FETCH_DONE;
    return state == PAGE_GONE ? FETCH_GONE : FETCH_ABSENT;
}

struct page_source process_pages_source(struct process_pages *pages)
{
    return (struct page_source){fetch, pages};
}

void process_pages_disown(struct process_pages *pages)
{
    if (!pages->is_open)
        pages->refusal = ESRCH;
}

void process_pages_deinit(struct process_pages *pages)
{
    if (pages->is_open)
        resident_memory_close(&pages->memory);
    forget_files(pages);
    vector_deinit(&pages->files);
}
