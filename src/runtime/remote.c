#include "runtime/remote.h"

#include "base/hash.h"
#include "base/parallel.h"

#define CACHED_PAGES 4096
#define WAYS 4
#define END_OF_USER_MEMORY (UINT64_C(1) << 47)
/* The last samples of a program are read after it has ended. Pages this young still serve them. */
#define OLDEST_LAST_PAGE (250 * NS_PER_MS)

struct cached_page {
    uint64_t owner, address;
    uint64_t read_at;
    bool is_present;
};

struct remote remote_make(struct page_cache *cache, struct page_source source)
{
    return (struct remote){.cache = cache, .source = source, .owner = ++cache->owners};
}

void remote_catch_up(struct remote *remote)
{
    remote->moment = clock_ns(remote->cache->clock);
    remote->needs_life = true;
}

void page_cache_deinit(struct page_cache *cache)
{
    free(cache->pages);
    free(cache->contents);
}

/* Its own slot, or else the one that was read longest ago. */
static size_t find_slot(const struct remote *remote, uint64_t address, bool *is_own)
{
    const struct cached_page *pages = remote->cache->pages;
    size_t first = hash_mix(address, remote->owner) % (CACHED_PAGES / WAYS) * WAYS, oldest = first;
    for (size_t slot = first; slot < first + WAYS; slot++) {
        *is_own = pages[slot].address == address && pages[slot].owner == remote->owner;
        if (*is_own)
            return slot;
        oldest = pages[slot].read_at < pages[oldest].read_at ? slot : oldest;
    }
    return oldest;
}

static const uint8_t *find_page(struct remote *remote, uint64_t address)
{
    struct page_cache *cache = remote->cache;
    if (UNLIKELY(!cache->pages)) {
        cache->pages = xcalloc(CACHED_PAGES, sizeof *cache->pages);
        cache->contents = xcalloc(CACHED_PAGES, REMOTE_PAGE_SIZE);
    }
    bool is_own;
    size_t slot = find_slot(remote, address, &is_own);
    struct cached_page *page = &cache->pages[slot];
    if (!is_own || page->read_at < remote->moment) {
        uint64_t now = clock_ns(cache->clock);
        enum fetch_result result =
            remote->source.fetch(remote->source.context, address, cache->contents[slot]);
        if (result != FETCH_GONE)
            *page = (struct cached_page){remote->owner, address, now, result == FETCH_DONE};
        else if (!is_own || remote->needs_life || remote->moment - page->read_at > OLDEST_LAST_PAGE)
            return NULL;
    }
    return page->is_present ? cache->contents[slot] : NULL;
}

bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    if (address < REMOTE_PAGE_SIZE || address >= END_OF_USER_MEMORY ||
        size > END_OF_USER_MEMORY - address)
        return !size;
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % REMOTE_PAGE_SIZE;
        const uint8_t *page = find_page(remote, address + done - offset);
        if (!page)
            return false;
        part = MIN(size - done, REMOTE_PAGE_SIZE - offset);
        memcpy((uint8_t *)buffer + done, page + offset, part);
    }
    return true;
}

bool remote_append(struct remote *remote, uint64_t address, size_t size, struct output *output)
{
    if (size && !remote_read(remote, address, output_reserve(output, size), size))
        return false;
    output->size += size;
    return true;
}

bool remote_string(struct remote *remote, uint64_t address, char *text, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, REMOTE_PAGE_SIZE - (address + done) % REMOTE_PAGE_SIZE);
        if (!remote_read(remote, address + done, text + done, part))
            break;
        if (memchr(text + done, 0, part))
            return true;
    }
    *text = '\0';
    return false;
}
