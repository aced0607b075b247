/* Puts a sample's call chain together from whatever it carries: the kernel's chain, a deferred
 * part, a copy of the user stack, or the CPU's branch records. */
#include "machine/mappings.h"
#include "pipeline/scan/scanner.h"
#include "pipeline/workers/resolver.h"
#include "runtime/runtime_set.h"
#include "syscall/syscall.h"
#include "unwind/exchange.h"
#include "unwind/frame_search.h"
#include "unwind/unwind.h"

#define USUAL_KERNEL_LIMIT 127
#define MOST_CONTEXTS 4
#define SMALLEST_PAGE 4096
#define MOST_STACK_FETCHED 8192

struct code_search {
    struct stack_resolver *resolver;
    const struct address_space *space;
    const struct machine *machine;
    uint64_t moment, time;
    /* Neighbouring frames are mostly in one page or one mapping. */
    const struct mapping *mapping;
    struct unwind_module *module;
    /* For a walk that the kernel began. */
    struct walk_exchange *exchange;
    uint64_t epoch;
};

static bool is_context(uint64_t address)
{
    return address >= (uint64_t)PERF_CONTEXT_MAX;
}

static struct cached_code look_up_code(const struct code_search *search, struct place_key key,
                                       uint64_t address)
{
    struct cached_code *code = table_get(&search->resolver->code, &key);
    if (UNLIKELY(!interval_holds(code->valid, search->moment))) {
        code->valid = INTERVAL_ALWAYS;
        code->mapping =
            search->space ? address_space_find(search->space, address, search->moment, &code->valid)
                          : NULL;
    }
    return *code;
}

static struct unwind_code find_code(void *context, uint64_t address)
{
    struct code_search *search = context;
    /* Mappings are whole pages. */
    struct place_key key = {address / SMALLEST_PAGE, search->space ? search->space->id : 0};
    struct cached_code *code =
        &search->resolver->recent_code[key.address % ARRAY_SIZE(search->resolver->recent_code)];
    if (UNLIKELY(code->key.address != key.address || code->key.where != key.where ||
                 !interval_holds(code->valid, search->moment)))
        *code = look_up_code(search, key, address);
    const struct mapping *mapping = code->mapping;
    if (!mapping || !mapping->executable)
        return (struct unwind_code){UNWIND_CODE_NONE};
    if (!mapping->unwind)
        return (struct unwind_code){UNWIND_CODE_JIT};
    if (mapping != search->mapping) {
        search->mapping = mapping;
        search->module = mapping_unwind_module(mapping);
    }
    return (struct unwind_code){UNWIND_CODE_MODULE, search->module, address - mapping->bias};
}

static bool find_generated(void *context, uint64_t address, struct bytes *eh_frame,
                           uint64_t *offset)
{
    const struct code_search *search = context;
    struct interval valid = INTERVAL_ALWAYS;
    const struct mapping *mapping =
        address_space_find(search->space, address, search->moment, &valid);
    if (!mapping || !mapping->is_jit || !image_jit_may_unwind(mapping->image))
        return false;
    struct named_place place =
        machine_jit_place(search->machine, search->space, mapping, address, search->time, &valid);
    struct jit_unwinding unwinding = image_jit_unwinding(place.image, place.offset);
    *eh_frame = unwinding.eh_frame;
    *offset = unwinding.offset;
    return true;
}

static enum arch arch_of(const struct recording_info *info, const struct sample *sample)
{
    enum arch arch = info->arch_name ? info->arch : ARCH_NATIVE;
    bool is_compat = sample->user_abi == PERF_SAMPLE_REGS_ABI_32 && syscall_compat_arch(arch);
    return is_compat ? syscall_compat_arch(arch) : arch;
}

static void teach_rule(void *context, uint64_t address, const struct rule *rule)
{
    const struct code_search *search = context;
    exchange_teach(search->exchange, search->epoch, address, rule);
}

static struct code_search begin_search(struct worker *worker, const struct sample *sample)
{
    struct stack_resolver *resolver = worker->resolver;
    if (!resolver->unwinder)
        resolver->unwinder = unwinder_create();
    if (UNLIKELY(resolver->code.count > MOST_CACHED))
        table_clear(&resolver->code);
    return (struct code_search){.resolver = resolver,
                                .space = worker_task(worker, sample)->space,
                                .machine = worker->recording->machine,
                                .moment = sample->moment,
                                .time = sample->time};
}

/* The other kinds of call graph are perf's, and show the runtime itself. */
static struct runtime_process *enter_runtime(const struct worker *worker,
                                             const struct sample *sample)
{
    struct runtime_set *runtimes = worker->recording->runtimes;
    return runtimes && sample->layout->flagged
               ? runtime_set_enter(runtimes, sample->pid, sample->time, RUNTIME_STEPS)
               : NULL;
}

static enum stack_fault append_walk(struct worker *worker, const struct sample *sample,
                                    struct language_request request, size_t most)
{
    static const enum stack_fault faults[] = {
        [UNWIND_COMPLETE] = STACK_WHOLE,           [UNWIND_SHORT_STACK] = STACK_SHORT_COPY,
        [UNWIND_OTHER_STACK] = STACK_SIGNAL_STACK, [UNWIND_MISSING_RULES] = STACK_MISSING_RULES,
        [UNWIND_BAD_FRAME] = STACK_BAD_FRAME,      [UNWIND_TOO_DEEP] = STACK_TOO_DEEP,
        [UNWIND_FOREIGN_STUCK] = STACK_RUNTIME,
    };
    struct stack_resolver *resolver = worker->resolver;
    vector_reserve(&resolver->addresses, resolver->addresses.count + most);
    size_t count = 0;
    uint64_t *addresses = resolver->addresses.items + resolver->addresses.count;
    request.process = enter_runtime(worker, sample);
    enum unwind_outcome outcome =
        request.process || request.heap
            ? language_walk(&resolver->language, resolver->unwinder, request, addresses, most,
                            &count)
            : unwinder_walk(resolver->unwinder, request.unwinding, addresses, most, &count);
    if (request.process)
        runtime_set_leave(worker->recording->runtimes);
    resolver->addresses.count += count;
    return faults[outcome];
}

/* What follows the context and the instruction pointer in the user part of the kernel's chain. */
static struct bytes user_callers(const struct sample *sample, size_t kernel_words)
{
    size_t first = kernel_words + 2;
    if (first >= sample->chain.count || sample->layout->swap)
        return (struct bytes){0};
    return (struct bytes){sample->chain.data + 8 * first, 8 * (sample->chain.count - first)};
}

static enum stack_fault append_unwound(struct worker *worker, const struct sample *sample,
                                       size_t kernel_words)
{
    /* Each step of the walk needs the one before it, so its misses of the cache would not overlap.
     */
    for (size_t at = 0; at < MIN(sample->user_stack.size, MOST_STACK_FETCHED); at += 64)
        __builtin_prefetch(sample->user_stack.data + at);
    uint64_t registers[64];
    for (size_t i = 0; i < sample->user_registers.count; i++)
        registers[i] = words_at(sample->user_registers, i, sample->layout->swap);
    struct code_search search = begin_search(worker, sample);
    struct unwind_request request = {
        .arch = arch_of(&worker->recording->info, sample),
        .register_mask = sample->layout->attr.sample_regs_user,
        .registers = registers,
        .stack = sample->user_stack,
        .frame_pointer_chain = user_callers(sample, kernel_words),
        .find_code = find_code,
        .find_generated = find_generated,
        .context = &search,
    };
    vector_push(&worker->resolver->addresses, (uint64_t)PERF_CONTEXT_USER);
    enum stack_fault fault = append_walk(
        worker, sample, (struct language_request){.unwinding = &request}, MOST_UNWOUND_FRAMES);
    bool met_absent_page = fault == STACK_SHORT_COPY &&
                           request.stack.size < sample->layout->attr.sample_stack_user &&
                           !((unwind_stack_pointer(&request) + request.stack.size) % SMALLEST_PAGE);
    return met_absent_page ? STACK_ABSENT_PAGE : fault;
}

/* Goes on from the `walked` user frames that the kernel found. */
static enum stack_fault append_from_copy(struct worker *worker, const struct sample *sample,
                                         size_t walked)
{
    struct stack_resolver *resolver = worker->resolver;
    struct walk_exchange *exchange = worker->recording->exchange;
    const struct copied_stack *copy =
        exchange_find_copy(exchange, words_at(sample->chain, sample->chain.count - 1, false));
    if (!copy)
        return STACK_NO_ROOM;
    struct code_search search = begin_search(worker, sample);
    search.exchange = exchange;
    search.epoch = copy->epoch;
    struct unwind_request request = {
        .arch = copy->arch,
        .register_mask = copy->register_mask,
        .registers = copy->registers,
        .stack = copied_stack_bytes(copy, &resolver->copied_bytes),
        .find_code = find_code,
        .find_generated = find_generated,
        .note_rule = copy->arch == ARCH_X86_64 && !copy->is_found ? teach_rule : NULL,
        .context = &search,
        .starts_in_call = copy->is_in_call,
    };
    uint64_t registers[MOST_COPIED_REGISTERS + 1];
    if (copy->is_found)
        unwind_find_frame_pointer(resolver->unwinder, &request, registers);
    size_t first = resolver->addresses.count;
    enum stack_fault fault = append_walk(
        worker, sample, (struct language_request){.unwinding = &request, .heap = copy->language},
        MOST_UNWOUND_FRAMES - MIN(walked, MOST_UNWOUND_FRAMES));
    /* A frame that a signal interrupted. */
    if (walked && !copy->is_in_call && resolver->addresses.count > first)
        resolver->addresses.items[first]++;
    bool left_copy = fault == STACK_SHORT_COPY || fault == STACK_SIGNAL_STACK;
    return left_copy && !copy->is_found ? STACK_OUTSIDE_COPY : fault;
}

static void append_words(struct stack_resolver *resolver, struct words words, bool swap)
{
    vector_reserve(&resolver->addresses, resolver->addresses.count + words.count);
    for (size_t i = 0; i < words.count; i++)
        resolver->addresses.items[resolver->addresses.count++] = words_at(words, i, swap);
}

/* How many of the chain's words precede its user part. */
static size_t count_before_user(struct words chain, bool swap)
{
    size_t count = 0;
    for (; count < chain.count; count++) {
        uint64_t word = words_at(chain, count, swap);
        if (word == (uint64_t)PERF_CONTEXT_USER || word == CONTEXT_USER_DEFERRED)
            break;
    }
    return count;
}

/* Each record is a call that has not returned, the latest first. */
static void append_branches(struct stack_resolver *resolver, const struct sample *sample,
                            size_t kernel_words)
{
    bool swap = sample->layout->swap;
    vector_push(&resolver->addresses, (uint64_t)PERF_CONTEXT_USER);
    vector_push(&resolver->addresses, kernel_words + 1 < sample->chain.count
                                          ? words_at(sample->chain, kernel_words + 1, swap)
                                          : words_at(sample->branches, 1, swap));
    for (size_t i = 0; i < sample->branches.count; i += 3)
        vector_push(&resolver->addresses, words_at(sample->branches, i, swap) + 1);
}

static enum stack_fault append_deferred(struct worker *worker, const struct sample *sample)
{
    bool swap = sample->layout->swap;
    struct counter_key key = {words_at(sample->chain, sample->chain.count - 1, swap),
                              (uint32_t)sample->tid};
    const struct deferred_chain *deferred = table_find(&worker->recording->scanner->deferred, &key);
    if (!deferred)
        return STACK_BAD_FRAME;
    vector_push(&worker->resolver->addresses, (uint64_t)PERF_CONTEXT_USER);
    append_words(worker->resolver, deferred->chain, swap);
    return STACK_WHOLE;
}

static enum stack_fault recorded_fault(const struct sample *sample)
{
    const struct event_desc *event = sample->layout;
    if (event->flagged)
        return misc_fault(sample->record.misc);
    size_t limit = event->attr.sample_max_stack ? event->attr.sample_max_stack : USUAL_KERNEL_LIMIT;
    if (LIKELY(sample->chain.count < limit) || sample->chain.count > limit + MOST_CONTEXTS)
        return STACK_WHOLE;
    size_t frames = 0;
    for (size_t i = 0; i < sample->chain.count; i++)
        frames += !is_context(words_at(sample->chain, i, event->swap));
    return frames == limit ? STACK_KERNEL_LIMIT : STACK_WHOLE;
}

struct chain worker_chain(struct worker *worker, const struct sample *sample)
{
    const struct event_desc *event = sample->layout;
    struct chain chain = {sample->chain, recorded_fault(sample)};
    bool has_dump = sample_has(sample, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER) &&
                    sample->user_registers.count && chain.fault != STACK_FELL_BEHIND;
    bool has_calls = sample_has(sample, PERF_SAMPLE_BRANCH_STACK) && sample->branches.count &&
                     event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
    uint64_t last_context = sample->chain.count >= 2
                                ? words_at(sample->chain, sample->chain.count - 2, event->swap)
                                : 0;
    bool is_deferred = last_context == CONTEXT_USER_DEFERRED;
    bool has_copy = last_context == CONTEXT_STACK_COPY && worker->recording->exchange;
    if (LIKELY(!has_dump && !has_calls && !is_deferred && !has_copy && !event->swap))
        return chain;

    struct stack_resolver *resolver = worker->resolver;
    struct words kept = sample->chain;
    if (has_dump || has_calls || is_deferred)
        kept.count = count_before_user(kept, event->swap);
    kept.count -= has_copy ? 2 : 0;
    resolver->addresses.count = 0;
    append_words(resolver, kept, event->swap);
    if (has_dump)
        chain.fault = append_unwound(worker, sample, kept.count);
    else if (has_calls)
        append_branches(resolver, sample, kept.count);
    else if (is_deferred)
        chain.fault = append_deferred(worker, sample);
    else if (has_copy)
        chain.fault =
            append_from_copy(worker, sample, kept.count - count_before_user(kept, false) - 1)
                ?: chain.fault;
    chain.unwound = has_dump || has_calls;
    chain.words =
        (struct words){(const uint8_t *)resolver->addresses.items, resolver->addresses.count};
    return chain;
}

uint64_t chain_own_address(struct chain chain, const struct sample *sample)
{
    bool is_in_user =
        (sample->record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    if (!is_in_user || !sample->layout->flagged || is_named_frame(sample->ip) ||
        chain.words.count < 2 || words_at(chain.words, 0, false) != (uint64_t)PERF_CONTEXT_USER)
        return sample->ip;
    uint64_t first = words_at(chain.words, 1, false);
    return is_named_frame(first) ? first : sample->ip;
}
