#include "perfdata/kernel_symbols.h"

#include "event/waker.h"
#include "image/store/cache.h"
#include "image/store/recorded_symbols.h"
#include "perfdata/encode.h"

/* The kernel's own limit is 512. */
#define LONGEST_NAME 1024
#define ENTRY_HEAD_SIZE 16
#define MOST_ADDRESSES ((size_t)1 << 20)

static const char *find_no_path(UNUSED void *info)
{
    return NULL;
}

struct error *kernel_symbols_init(struct kernel_symbols *symbols, struct recording_info *info,
                                  bool fills_cache)
{
    *symbols =
        (struct kernel_symbols){.info = info, .fills_cache = fills_cache, .records = OUTPUT_MEMORY};
    TRY(image_store_create(&(struct image_options){.no_demangle = true, .offline = true},
                           &symbols->unheard, &symbols->images));
    symbols->machine =
        machine_create(&(struct machine_options){.images = symbols->images,
                                                 .local_images = symbols->images,
                                                 .find_build_id = recording_info_build_id,
                                                 .find_kernel_path = find_no_path,
                                                 .context = info});
    return NULL;
}

void kernel_symbols_deinit(struct kernel_symbols *symbols)
{
    side_job_wait(&symbols->loader);
    if (symbols->machine)
        machine_destroy(symbols->machine);
    image_store_destroy(symbols->images);
    warnings_deinit(&symbols->unheard);
    table_deinit(&symbols->addresses);
    table_deinit(&symbols->functions);
    output_deinit(&symbols->records);
}

static void *load(void *context)
{
    struct kernel_symbols *symbols = context;
    /* The thread that started this one may have a real-time priority. */
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    /* A failure is reported when the rest of the cache is filled. */
    if (symbols->fills_cache)
        error_discard(cache_add_running_kernel(NULL));
    for (size_t i = 0; i < machine_image_count(symbols->machine); i++)
        image_load_symbols(machine_image(symbols->machine, i));
    symbols->is_loaded = true;
    return NULL;
}

static ALWAYS_INLINE void note_address(struct kernel_symbols *symbols, uint64_t address)
{
    if (address == symbols->last_address || symbols->addresses.count == MOST_ADDRESSES)
        return;
    if (UNLIKELY(!symbols->addresses.count))
        symbols->loader.runs = thread_start(&symbols->loader.thread, load, symbols);
    symbols->last_address = address;
    u64_table_get(&symbols->addresses, address);
}

/* A return address is looked up by the byte before it. */
static void note_chain(struct kernel_symbols *symbols, struct words chain)
{
    if (!chain.count || words_at(chain, 0, false) != (uint64_t)PERF_CONTEXT_KERNEL)
        return;
    for (size_t i = 1; i < chain.count && words_at(chain, i, false) < (uint64_t)PERF_CONTEXT_MAX;
         i++)
        note_address(symbols, words_at(chain, i, false) - (i > 1));
}

static void note_sample(struct kernel_symbols *symbols, struct record record)
{
    const struct event_desc *event = event_table_identify(&symbols->info->events, record);
    if (!event || record.size < event->sample.size)
        return;
    if ((record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
        event->sample.ip)
        note_address(symbols, load_u64(record.data + event->sample.ip, false));
    struct sample sample;
    if (!(event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
        !sample_decode(&sample, event, record))
        return;
    note_chain(symbols, sample.chain);
    struct waker waker;
    struct words wakers_chain;
    if (sample_waker(&sample, &waker, &wakers_chain))
        note_chain(symbols, wakers_chain);
}

void kernel_symbols_note(struct kernel_symbols *symbols, struct record record)
{
    struct side_record side;
    if (LIKELY(record.type == PERF_RECORD_SAMPLE))
        note_sample(symbols, record);
    /* The mappings come before the first sample, after which the loader reads them. */
    else if (record.type == PERF_RECORD_MMAP && !symbols->addresses.count &&
             (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
             side_record_decode(&side, &symbols->info->events, record)) {
        side.moment = 0;
        machine_apply(symbols->machine, &side);
    }
}

static struct image *image_at(const struct machine *machine, uint64_t address)
{
    struct interval valid = INTERVAL_ALWAYS;
    const struct mapping *mapping = address_space_find(machine_kernel(machine), address, 0, &valid);
    return mapping ? mapping->image : NULL;
}

static void name_address(struct kernel_symbols *symbols, uint64_t address, struct output *payload)
{
    struct image *image = image_at(symbols->machine, address);
    struct symbol symbol;
    if (!image || !image_find_symbol(image, address, &symbol) || strlen(symbol.name) > LONGEST_NAME)
        return;
    uint64_t from = MIN(address, symbol.start);
    if (u64_table_get(&symbols->functions, from)->value++)
        return;
    output_u64(payload, symbol.start);
    output_u32(payload, (uint32_t)(symbol.end - symbol.start));
    output_u32(payload, (uint32_t)(symbol.start - from));
    output_bytes(payload, symbol.name, strlen(symbol.name) + 1);
}

struct bytes kernel_symbols_records(struct kernel_symbols *symbols, bool waits)
{
    if (waits)
        side_job_wait(&symbols->loader);
    AUTO_OUTPUT struct output payload = OUTPUT_MEMORY;
    while (symbols->is_loaded && symbols->addresses_named < symbols->addresses.count) {
        name_address(symbols, symbols->addresses.items[symbols->addresses_named++].key, &payload);
        bool is_full = payload.size + ENTRY_HEAD_SIZE + LONGEST_NAME >= EXTENSION_LARGEST_PAYLOAD;
        if (is_full || (payload.size && symbols->addresses_named == symbols->addresses.count)) {
            encode_extension(&symbols->records, EXTENSION_KERNEL_SYMBOLS, payload.data,
                             payload.size);
            payload.size = 0;
        }
    }
    return output_contents(&symbols->records);
}

bool kernel_symbols_apply(const struct machine *machine, struct cursor payload)
{
    while (cursor_left(&payload)) {
        struct recorded_symbol symbol = {.start = cursor_u64(&payload)};
        symbol.end = symbol.start + cursor_u32(&payload);
        symbol.from = symbol.start - cursor_u32(&payload);
        symbol.name = cursor_string(&payload);
        if (payload.failed || symbol.from > symbol.start || symbol.end < symbol.start)
            return false;
        struct image *image = image_at(machine, symbol.from);
        if (image)
            image_add_recorded_symbol(image, symbol);
    }
    return true;
}

void kernel_symbols_settle(const struct machine *machine)
{
    for (size_t i = 0; i < machine_image_count(machine); i++)
        image_sort_recorded_symbols(machine_image(machine, i));
}
