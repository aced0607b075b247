#include "pipeline/workers/resolver.h"

#include "event/waker.h"
#include "pipeline/scan/scanner.h"
#include "pipeline/stacks/frames.h"
#include "pipeline/stacks/language.h"
#include "runtime/runtime_set.h"
#include "unwind/unwind.h"

#define LOWEST_X86_64_KERNEL_CODE UINT64_C(0xffffffff80000000)

/* How an address of a chain relates to the instruction that it stands for. */
enum address_role {
    ADDRESS_EXACT,
    ADDRESS_RETURN,
    ADDRESS_UNWOUND_RETURN,
};

struct inquiry {
    struct worker *worker;
    const struct sample *sample;
    const struct address_space *space;
    struct interval valid; /* of all the answers so far */
};

void stack_resolver_forget(struct stack_resolver *resolver)
{
    table_clear(&resolver->places);
    table_clear(&resolver->stacks);
    table_clear(&resolver->code);
    memset(resolver->recent_callers, 0, sizeof resolver->recent_callers);
    memset(resolver->recent_code, 0, sizeof resolver->recent_code);
}

void stack_resolver_destroy(struct stack_resolver *resolver)
{
    table_deinit(&resolver->places);
    table_deinit(&resolver->stacks);
    table_deinit(&resolver->code);
    table_deinit(&resolver->joined);
    table_deinit(&resolver->images_met);
    vector_deinit(&resolver->addresses);
    vector_deinit(&resolver->locations);
    vector_deinit(&resolver->copied_bytes);
    language_walker_deinit(&resolver->language);
    if (resolver->unwinder)
        unwinder_destroy(resolver->unwinder);
    free(resolver);
}

/* A capture's runtimes name frames while its windows are read, so those come in no record. */
static bool find_named_frame(const struct recording *recording, uint64_t address,
                             struct named_place *place)
{
    uint64_t number = named_frame_number(address);
    const struct numbered_frame *named = table_find(&recording->scanner->named_frames, &number);
    struct frame_name name;
    if (named)
        *place = named->place;
    else if (recording->runtimes &&
             frame_names_find(runtime_set_names(recording->runtimes), number, &name))
        *place = image_store_add_name(recording->scanner->local_images, &name);
    else
        return false;
    return true;
}

static void load_if_first(struct worker *worker, const struct location *location)
{
    uint64_t image = (uintptr_t)location->image;
    if (u64_table_get(&worker->resolver->images_met, image)->value++ ||
        image_key_of(location->image)->kind != IMAGE_FILE)
        return;
    bool is_first;
    interner_add_shared_noting(&worker->catalog->binaries_met, &image, sizeof image, &is_first);
    struct frame frames[MOST_INLINED_FRAMES];
    if (is_first)
        location_frames(location, worker->catalog->early_detail, frames);
}

/* Sets the times for which it holds in `place`. */
static struct location look_up_place(const struct inquiry *inquiry, unsigned mode,
                                     enum address_role role, struct cached_place *place)
{
    const struct address_space *space = mode == PERF_RECORD_MISC_KERNEL
                                            ? machine_kernel(inquiry->worker->recording->machine)
                                        : mode == PERF_RECORD_MISC_USER ? inquiry->space
                                                                        : NULL;
    const struct sample *sample = inquiry->sample;
    uint64_t address = place->key.address - (role != ADDRESS_EXACT);
    place->valid = INTERVAL_ALWAYS;
    const struct mapping *mapping =
        space ? address_space_find(space, address, sample->moment, &place->valid) : NULL;
    struct location location = {.offset = place->key.address, .mode = (uint16_t)mode};
    if (mapping) {
        location.image = mapping->image;
        location.offset = address - mapping->bias;
        location.stepped_back = role == ADDRESS_RETURN;
    }
    struct named_place named;
    if (!mapping && find_named_frame(inquiry->worker->recording, address, &named)) {
        location.image = named.image;
        location.offset = named.offset;
    }
    struct catalog *catalog = inquiry->worker->catalog;
    if (mapping && catalog->loads_kernel_early && !catalog->kernel_seen &&
        image_key_of(mapping->image)->kind == IMAGE_KERNEL)
        catalog_note_kernel(catalog, mapping->image);
    if (mapping && catalog->loads_binaries_early)
        load_if_first(inquiry->worker, &location);
    if (mapping && mapping->is_jit) {
        struct interval times = INTERVAL_ALWAYS;
        struct named_place code = machine_jit_place(inquiry->worker->recording->machine, space,
                                                    mapping, address, sample->time, &times);
        location.image = code.image;
        location.offset = code.offset;
        if (sample->moment == sample->time)
            interval_narrow(&place->valid, times);
    }
    return location;
}

static ALWAYS_INLINE struct place_key place_key_of(const struct address_space *space, unsigned mode,
                                                   uint64_t address, enum address_role role)
{
    uint64_t space_id = space && mode == PERF_RECORD_MISC_USER ? space->id : 0;
    return (struct place_key){address, space_id << 8 | mode << 2 | role};
}

static ALWAYS_INLINE const struct cached_place *find_place(const struct inquiry *inquiry,
                                                           struct place_key key, unsigned mode,
                                                           enum address_role role)
{
    struct worker *worker = inquiry->worker;
    struct cached_place *place = table_get(&worker->resolver->places, &key);
    if (UNLIKELY(!interval_holds(place->valid, inquiry->sample->moment))) {
        struct location location = look_up_place(inquiry, mode, role, place);
        place->location = catalog_add_location(worker->catalog, &location);
    }
    return place;
}

/* A program has few return addresses, which a small cache keeps close at hand. */
static ALWAYS_INLINE const struct cached_place *find_caller(const struct inquiry *inquiry,
                                                            struct place_key key, unsigned mode,
                                                            enum address_role role)
{
    struct stack_resolver *resolver = inquiry->worker->resolver;
    struct cached_place *recent = &resolver->recent_callers[hash_u64(key.address + key.where) %
                                                            ARRAY_SIZE(resolver->recent_callers)];
    if (UNLIKELY(recent->key.address != key.address || recent->key.where != key.where ||
                 !interval_holds(recent->valid, inquiry->sample->moment)))
        *recent = *find_place(inquiry, key, mode, role);
    return recent;
}

static ALWAYS_INLINE struct location_id locate(struct inquiry *inquiry, unsigned mode,
                                               uint64_t address, enum address_role role)
{
    struct place_key key = place_key_of(inquiry->space, mode, address, role);
    const struct cached_place *place = role == ADDRESS_EXACT
                                           ? find_place(inquiry, key, mode, role)
                                           : find_caller(inquiry, key, mode, role);
    interval_narrow(&inquiry->valid, place->valid);
    return place->location;
}

static struct inquiry begin_inquiry(struct worker *worker, const struct sample *sample)
{
    if (UNLIKELY(worker->resolver->places.count > MOST_CACHED))
        table_clear(&worker->resolver->places);
    return (struct inquiry){worker, sample, worker_task(worker, sample)->space, INTERVAL_ALWAYS};
}

static unsigned mode_of(const struct sample *sample)
{
    return sample->record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

static enum marker state_marker(const struct sample *sample)
{
    static const enum marker markers[] = {MARKER_NONE, MARKER_OFF_CPU, MARKER_RUNNABLE,
                                          MARKER_NONE};
    return markers[sample_state(sample)];
}

struct location_id worker_locate(struct worker *worker, const struct sample *sample, unsigned mode,
                                 uint64_t address)
{
    struct inquiry inquiry = begin_inquiry(worker, sample);
    return locate(&inquiry, mode, address, ADDRESS_EXACT);
}

static bool has_language(const struct worker *worker)
{
    const struct runtime_set *runtimes = worker->recording->runtimes;
    return runtimes ? !runtime_set_is_unused(runtimes)
                    : image_store_has_language(worker->recording->scanner->local_images);
}

struct location_id worker_location(struct worker *worker, const struct sample *sample)
{
    if (UNLIKELY(state_marker(sample)))
        return catalog_add_marker(worker->catalog, state_marker(sample), 0);
    if (UNLIKELY(has_language(worker)))
        return catalog_stack(worker->catalog, worker_stack(worker, sample)).own;
    return worker_locate(worker, sample, mode_of(sample), sample->ip);
}

static unsigned mode_after(uint64_t context, unsigned mode)
{
    switch (context) {
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
    case CONTEXT_USER_DEFERRED:
        return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    case PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return mode;
    }
}

/* On x86-64 the kernel notes only callers in its own code, which lies in the top 2 GB. */
static bool has_stray_kernel_caller(const struct recording *recording, const struct sample *sample)
{
    if (recording->info.arch != ARCH_X86_64 || !recording_info_is_perfs(&recording->info))
        return false;
    for (size_t i = 2; i < sample->chain.count; i++) {
        uint64_t address = words_at(sample->chain, i, sample->layout->swap);
        if (address < LOWEST_X86_64_KERNEL_CODE || address >= (uint64_t)PERF_CONTEXT_MAX)
            return !mode_after(address, PERF_RECORD_MISC_CPUMODE_UNKNOWN);
    }
    return false;
}

/* A timer's chain starts with a context and then the sample's own address. Without checksums, these
 * are the only signs of damage to a chain. */
static void check_chain(const struct worker *worker, const struct sample *sample)
{
    const struct recording *recording = worker->recording;
    if (!event_is_timer(sample->layout) || !sample_has(sample, PERF_SAMPLE_IP) ||
        sample->layout->flagged || sample->chain.count < 2)
        return;
    uint64_t context = words_at(sample->chain, 0, sample->layout->swap);
    uint64_t first = words_at(sample->chain, 1, sample->layout->swap);
    unsigned mode = mode_after(context, PERF_RECORD_MISC_CPUMODE_UNKNOWN);
    if (!mode || (!mode_of(sample) && recording_info_is_perfs(&recording->info)) ||
        (mode == mode_of(sample) && context != CONTEXT_USER_DEFERRED && first != sample->ip))
        warnings_add_damage(worker->catalog->warnings, "damaged",
                            "%s: some call chains do not start where their samples were taken, so "
                            "they are damaged and may be shown in the wrong place",
                            recording->name);
    else if (mode == PERF_RECORD_MISC_KERNEL && has_stray_kernel_caller(recording, sample))
        warnings_add_damage(worker->catalog->warnings, "damaged",
                            "%s: some call chains have callers where the kernel has no code, so "
                            "they are damaged and may be shown in the wrong place",
                            recording->name);
}

/* The first location is the sample's own. Gives the new count. */
static size_t drop_native(const struct catalog *catalog, struct location_id *locations,
                          size_t count)
{
    if (first_language_frame(catalog, locations + 1, count - 1) == count - 1)
        return count;
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        const struct location *location = catalog_location(catalog, locations[i]);
        if (location->marker || location_is_language(location))
            locations[kept++] = locations[i];
    }
    locations[0] = locations[1];
    return kept;
}

/* Appends its locations to the resolver's. */
static void build_stack(struct inquiry *inquiry, struct chain chain)
{
    const struct sample *sample = inquiry->sample;
    struct catalog *catalog = inquiry->worker->catalog;
    struct stack_resolver *resolver = inquiry->worker->resolver;
    check_chain(inquiry->worker, sample);
    vector_reserve(&resolver->locations, resolver->locations.count + chain.words.count + 3);
    struct location_id *locations = resolver->locations.items + resolver->locations.count;
    size_t count = 0;
    if (state_marker(sample)) {
        locations[0] = locations[1] = catalog_add_marker(catalog, state_marker(sample), 0);
        count = 2;
    } else {
        locations[count++] =
            locate(inquiry, mode_of(sample), chain_own_address(chain, sample), ADDRESS_EXACT);
    }
    unsigned mode = mode_of(sample);
    enum address_role role = ADDRESS_EXACT;
    for (size_t i = 0; i < chain.words.count; i++) {
        uint64_t address = words_at(chain.words, i, false);
        if (UNLIKELY(address >= (uint64_t)PERF_CONTEXT_MAX)) {
            mode = mode_after(address, mode);
            role = ADDRESS_EXACT;
            continue;
        }
        locations[count++] = locate(inquiry, mode, address, role);
        role = chain.unwound && mode == PERF_RECORD_MISC_USER ? ADDRESS_UNWOUND_RETURN
                                                              : ADDRESS_RETURN;
    }
    if (catalog->image_options.no_native)
        count = drop_native(catalog, locations, count);
    if (chain.fault && count == 1)
        locations[count++] = locations[0];
    if (chain.fault)
        locations[count++] = catalog_add_marker(catalog, MARKER_TRUNCATED, chain.fault);
    resolver->locations.count += count;
}

static ALWAYS_INLINE struct stack_key stack_key_of(struct worker *worker,
                                                   const struct sample *sample, struct chain chain)
{
    const struct address_space *space = worker_task(worker, sample)->space;
    uint64_t flags = sample->record.misc | (uint64_t)chain.fault << 16 |
                     (uint64_t)chain.unwound << 22 | (uint64_t)sample->layout->flagged << 23;
    struct digest digest = {0};
    if (chain.words.count)
        digest = digest_bytes(chain.words.data, chain.words.count * 8);
    return (struct stack_key){.digest = {digest.low ^ sample->ip, digest.high},
                              .where = (space ? space->id : 0) << 24 | flags};
}

/* A sample whose stack is wanted. */
struct sought {
    struct stack_key key;
    struct chain chain;
    const struct sample *sample;
    struct stack_id *stack;
    size_t cached; /* its index in the resolver's `stacks` */
};

static struct place_key own_place_key(const struct address_space *space,
                                      const struct sought *sought)
{
    return place_key_of(space, mode_of(sought->sample),
                        chain_own_address(sought->chain, sought->sample), ADDRESS_EXACT);
}

/* What is new in a new stack is mostly the sample's own location. */
static void add_own_locations(struct worker *worker, const struct sought *sought, size_t count)
{
    typeof(worker->resolver->places) *places = &worker->resolver->places;
    struct place_key keys[MOST_STACKS_AT_ONCE];
    struct inquiry inquiries[MOST_STACKS_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        inquiries[i] = begin_inquiry(worker, sought[i].sample);
        keys[i] = own_place_key(inquiries[i].space, &sought[i]);
        table_fetch_slot(places, &keys[i]);
    }
    for (size_t i = 0; i < count; i++)
        table_fetch_entry(places, &keys[i]);
    struct location locations[MOST_STACKS_AT_ONCE];
    struct interned added[MOST_STACKS_AT_ONCE];
    size_t indexes[MOST_STACKS_AT_ONCE], new = 0;
    for (size_t i = 0; i < count; i++) {
        const struct sample *sample = sought[i].sample;
        struct cached_place *place = table_get(places, &keys[i]);
        if (state_marker(sample) || interval_holds(place->valid, sample->moment))
            continue;
        locations[new] = look_up_place(&inquiries[i], mode_of(sample), ADDRESS_EXACT, place);
        added[new].bytes = (struct bytes){(const uint8_t *)&locations[new], sizeof *locations};
        indexes[new ++] = (size_t)(place - places->items);
    }
    interner_add_all_shared(&worker->catalog->locations, added, new);
    for (size_t i = 0; i < new; i++)
        places->items[indexes[i]].location.index = added[i].id;
}

static void add_stacks(struct worker *worker, const struct sought *sought, size_t count)
{
    struct stack_resolver *resolver = worker->resolver;
    struct interned added[MOST_STACKS_AT_ONCE];
    struct interval valid[MOST_STACKS_AT_ONCE];
    size_t starts[MOST_STACKS_AT_ONCE + 1] = {0};
    if (count > 1)
        add_own_locations(worker, sought, count);
    resolver->locations.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct inquiry inquiry = begin_inquiry(worker, sought[i].sample);
        build_stack(&inquiry, sought[i].chain);
        valid[i] = inquiry.valid;
        starts[i + 1] = resolver->locations.count;
    }
    for (size_t i = 0; i < count; i++)
        added[i].bytes = (struct bytes){(const uint8_t *)(resolver->locations.items + starts[i]),
                                        (starts[i + 1] - starts[i]) * sizeof(struct location_id)};
    catalog_add_stacks(worker->catalog, added, count);
    for (size_t i = 0; i < count; i++) {
        struct cached_stack *cached = &resolver->stacks.items[sought[i].cached];
        cached->valid = valid[i];
        *sought[i].stack = cached->stack = (struct stack_id){added[i].id};
    }
}

static ALWAYS_INLINE void find_stacks(struct worker *worker, struct sought *sought, size_t count)
{
    typeof(worker->resolver->stacks) *stacks = &worker->resolver->stacks;
    if (UNLIKELY(stacks->count > MOST_CACHED))
        table_clear(stacks);
    size_t new = 0;
    for (size_t i = 0; i < count; i++) {
        const struct cached_stack *cached = table_get(stacks, &sought[i].key);
        *sought[i].stack = cached->stack;
        if (UNLIKELY(!interval_holds(cached->valid, sought[i].sample->moment))) {
            sought[new] = sought[i];
            sought[new ++].cached = (size_t)(cached - stacks->items);
        }
    }
    if (new)
        add_stacks(worker, sought, new);
}

static ALWAYS_INLINE struct stack_id find_stack(struct worker *worker, const struct sample *sample,
                                                struct chain chain)
{
    struct stack_id stack;
    find_stacks(worker,
                &(struct sought){stack_key_of(worker, sample, chain), chain, sample, &stack}, 1);
    return stack;
}

struct stack_id worker_stack(struct worker *worker, const struct sample *sample)
{
    return find_stack(worker, sample, worker_chain(worker, sample));
}

void worker_stacks(struct worker *worker, const struct sample *samples, size_t count,
                   bool with_chains, struct stack_id *stacks)
{
    struct sought sought[MOST_STACKS_AT_ONCE];
    size_t waiting = 0;
    with_chains = with_chains || has_language(worker);
    for (size_t i = 0; i < count; i++) {
        struct chain chain = with_chains ? worker_chain(worker, &samples[i]) : (struct chain){0};
        /* A chain that had to be put together lasts only until the next. */
        if (with_chains && chain.words.data != samples[i].chain.data) {
            stacks[i] = find_stack(worker, &samples[i], chain);
            continue;
        }
        sought[waiting] = (struct sought){stack_key_of(worker, &samples[i], chain), chain,
                                          &samples[i], &stacks[i]};
        table_fetch_slot(&worker->resolver->stacks, &sought[waiting].key);
        waiting++;
    }
    for (size_t i = 0; i < waiting; i++)
        table_fetch_entry(&worker->resolver->stacks, &sought[i].key);
    find_stacks(worker, sought, waiting);
}

static struct stack_id join_stacks(struct worker *worker, struct stack_id waiter_id,
                                   struct stack_id waker_id)
{
    struct catalog *catalog = worker->catalog;
    struct stack waiter = catalog_stack(catalog, waiter_id),
                 waker = catalog_stack(catalog, waker_id);
    typeof(worker->resolver->locations) *joined = &worker->resolver->locations;
    joined->count = 0;
    vector_push(joined, waiter.own);
    vector_push(joined, waiter.own);
    for (size_t i = 0; i < waker.depth; i++)
        vector_push(joined, waker.frames[i]);
    vector_push(joined, catalog_add_marker(catalog, MARKER_WOKEN_BY, 0));
    for (size_t i = 1; i < waiter.depth; i++)
        vector_push(joined, waiter.frames[i]);
    return catalog_add_stack(catalog, joined->items, joined->count);
}

struct stack_id worker_stack_with_waker(struct worker *worker, const struct sample *sample)
{
    struct stack_id own = worker_stack(worker, sample);
    struct sample waking = *sample;
    struct waker waker;
    if (!sample_waker(sample, &waker, &waking.chain) || waking.chain.count < 2)
        return own;
    waking.pid = waker.pid;
    waking.tid = waker.tid;
    waking.time = waking.moment = waker.time;
    waking.ip = words_at(waking.chain, 1, false);
    waking.record.misc = PERF_RECORD_MISC_KERNEL;
    struct stack_id wakers = find_stack(worker, &waking, (struct chain){waking.chain, waker.fault});
    if (UNLIKELY(worker->resolver->joined.count > MOST_CACHED))
        table_clear(&worker->resolver->joined);
    struct u64_entry *known =
        u64_table_get(&worker->resolver->joined, (uint64_t)own.index << 32 | wakers.index);
    if (!known->value)
        known->value = 1 + (uint64_t)join_stacks(worker, own, wakers).index;
    return (struct stack_id){(uint32_t)(known->value - 1)};
}

struct stack_id worker_own_stack(struct worker *worker, const struct sample *sample)
{
    return has_language(worker) ? worker_stack(worker, sample)
                                : find_stack(worker, sample, (struct chain){0});
}
