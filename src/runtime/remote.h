/* Another process's memory, for following its pointers. Nothing in it can be trusted.
 *
 * It is read a page at a time, and a page serves every question about a moment before it was read.
 * So a stream of samples costs one read of each page for each batch. One thread at a time. */
#pragma once

#include "base/output.h"

#define REMOTE_PAGE_SIZE 4096

enum fetch_result {
    FETCH_DONE,
    FETCH_ABSENT,
    FETCH_GONE, /* the program has ended */
};

struct page_source {
    enum fetch_result (*fetch)(void *context, uint64_t address, uint8_t page[REMOTE_PAGE_SIZE]);
    void *context;
};

/* Shared by all processes. Set `clock`, and leave the rest zeroed. */
struct page_cache {
    int clock;
    struct cached_page *pages;
    uint8_t (*contents)[REMOTE_PAGE_SIZE];
    uint64_t owners;
};

struct remote {
    struct page_cache *cache;
    struct page_source source;
    uint64_t owner;
    uint64_t moment; /* that is asked about, by the cache's clock */
    bool needs_life; /* after the program's end, not even a young page will do */
};

struct remote remote_make(struct page_cache *cache, struct page_source source);
/* From here on, asks about the present. It is for objects that move, whose pages must be of one
 * age.
 */
void remote_catch_up(struct remote *remote);
void page_cache_deinit(struct page_cache *cache);

/* False unless every byte could be read. */
bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size);
/* Appends that many bytes, or else nothing. */
bool remote_append(struct remote *remote, uint64_t address, size_t size, struct output *output);
/* Reads a terminated string of fewer than `size` bytes. */
bool remote_string(struct remote *remote, uint64_t address, char *text, size_t size);

/* remote_u8, remote_u16, remote_u32 and remote_u64 give 0 for what cannot be read. */
#define DEFINE_REMOTE_READ(bits)                                                                   \
    static inline uint##bits##_t remote_u##bits(struct remote *remote, uint64_t address)           \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        return remote_read(remote, address, &value, sizeof value) ? value : 0;                     \
    }
DEFINE_REMOTE_READ(8)
DEFINE_REMOTE_READ(16)
DEFINE_REMOTE_READ(32)
DEFINE_REMOTE_READ(64)
