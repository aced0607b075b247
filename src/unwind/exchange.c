#include "unwind/exchange.h"

#include <sys/mman.h>

#include "base/parallel.h"

#define BEHIND_AT ((size_t)192 << 20)
#define LARGEST_COMPARISON 4096
#define SMALLEST_COMPARISON 64
#define RETURN_ADDRESS_OFFSET (-8)

/* How many of the outermost bytes are the same. */
static size_t shared_size(struct bytes bytes, const struct copied_stack *base)
{
    size_t shared = 0;
    for (size_t step = LARGEST_COMPARISON; step >= SMALLEST_COMPARISON; step /= 4) {
        while (shared + step <= MIN(bytes.size, base->size) &&
               !memcmp(bytes.data + bytes.size - shared - step,
                       base->bytes + base->size - shared - step, step))
            shared += step;
    }
    return shared;
}

struct copied_stack *copied_stack_create(struct bytes bytes, uint64_t top,
                                         struct copied_stack *earlier)
{
    size_t shared = earlier && earlier->top == top ? shared_size(bytes, earlier) : 0;
    size_t own_size = shared > bytes.size / 2 ? bytes.size - shared : bytes.size;
    struct copied_stack *copy = xmalloc(sizeof *copy + own_size);
    *copy = (struct copied_stack){.size = bytes.size,
                                  .own_size = own_size,
                                  .top = top,
                                  .references = 1,
                                  .base = own_size < bytes.size ? copied_stack_hold_base(earlier)
                                                                : NULL};
    if (own_size)
        memcpy(copy->bytes, bytes.data, own_size);
    return copy;
}

struct copied_stack *copied_stack_hold_base(struct copied_stack *copy)
{
    struct copied_stack *base = copy->base ?: copy;
    base->references++;
    return base;
}

void copied_stack_release(struct copied_stack *copy)
{
    if (!copy || --copy->references)
        return;
    copied_stack_release(copy->base);
    language_stack_destroy(copy->language);
    free(copy);
}

struct bytes copied_stack_bytes(const struct copied_stack *copy, byte_list *scratch)
{
    if (!copy->base)
        return (struct bytes){copy->bytes, copy->size};
    size_t shared = copy->size - copy->own_size;
    vector_reserve(scratch, copy->size);
    memcpy(scratch->items, copy->bytes, copy->own_size);
    memcpy(scratch->items + copy->own_size, copy->base->bytes + copy->base->size - shared, shared);
    return (struct bytes){scratch->items, copy->size};
}

void exchange_init(struct walk_exchange *exchange, struct rule_bucket *rules)
{
    *exchange = (struct walk_exchange){.rules = rules};
    mutex_init_inheriting(&exchange->lock);
}

void exchange_deinit(struct walk_exchange *exchange)
{
    exchange_release_copies(exchange, UINT64_MAX);
    vector_deinit(&exchange->copies);
    pthread_mutex_destroy(&exchange->lock);
    if (exchange->rules)
        munmap(TAKE(exchange->rules), RULE_TABLE_SIZE);
}

bool exchange_is_behind(struct walk_exchange *exchange)
{
    pthread_mutex_lock(&exchange->lock);
    bool is_behind = exchange->waiting_bytes > BEHIND_AT;
    pthread_mutex_unlock(&exchange->lock);
    return is_behind;
}

uint64_t exchange_add_copy(struct walk_exchange *exchange, struct copied_stack *copy)
{
    pthread_mutex_lock(&exchange->lock);
    uint64_t number = exchange->first_number + exchange->copies.count;
    vector_push(&exchange->copies, copy);
    exchange->waiting_bytes += sizeof *copy + copy->own_size;
    pthread_mutex_unlock(&exchange->lock);
    return number;
}

const struct copied_stack *exchange_find_copy(struct walk_exchange *exchange, uint64_t number)
{
    pthread_mutex_lock(&exchange->lock);
    uint64_t index = number - exchange->first_number;
    const struct copied_stack *copy =
        index < exchange->copies.count ? exchange->copies.items[index] : NULL;
    pthread_mutex_unlock(&exchange->lock);
    return copy;
}

void exchange_release_copies(struct walk_exchange *exchange, uint64_t time)
{
    AUTO_VECTOR VECTOR(struct copied_stack *) done = {0};
    pthread_mutex_lock(&exchange->lock);
    vector_for_each (copy, &exchange->copies) {
        if ((*copy)->time >= time)
            break;
        exchange->waiting_bytes -= sizeof **copy + (*copy)->own_size;
        vector_push(&done, *copy);
    }
    exchange->first_number += done.count;
    exchange->copies.count -= done.count;
    if (done.count)
        memmove(exchange->copies.items, exchange->copies.items + done.count,
                exchange->copies.count * sizeof(struct copied_stack *));
    pthread_mutex_unlock(&exchange->lock);
    vector_for_each (copy, &done)
        copied_stack_release(*copy);
}

static union packed_rule pack(const struct rule *rule)
{
    static const uint16_t kinds[] = {
        [RULE_FROM_STACK_POINTER] = PACKED_FROM_STACK_POINTER,
        [RULE_FROM_FRAME_POINTER] = PACKED_FROM_FRAME_POINTER,
        [RULE_NEEDS_ROW] = PACKED_NEEDS_COPY,
        [RULE_SIGNAL] = PACKED_SIGNAL,
        [RULE_ROOT] = PACKED_ROOT,
        [RULE_MISSING] = PACKED_FRAME_RECORD,
    };
    bool has_offsets =
        rule->kind == RULE_FROM_STACK_POINTER || rule->kind == RULE_FROM_FRAME_POINTER;
    if (has_offsets && (rule->return_offset != RETURN_ADDRESS_OFFSET || rule->cfa_offset < 0 ||
                        rule->frame_pointer_offset != (int16_t)rule->frame_pointer_offset))
        return (union packed_rule){.kind = PACKED_NEEDS_COPY};
    return (union packed_rule){.kind = kinds[rule->kind],
                               .cfa_offset = (uint32_t)rule->cfa_offset,
                               .frame_pointer_offset = (int16_t)rule->frame_pointer_offset};
}

void exchange_teach(struct walk_exchange *exchange, uint64_t epoch, uint64_t address,
                    const struct rule *rule)
{
    static _Thread_local unsigned evictions;
    union packed_rule packed = pack(rule);
    uint64_t key = rule_key(epoch, address), check = rule_check(key, packed);
    struct rule_entry *entries = exchange->rules[rule_bucket_of(key)].entries, *chosen = NULL;
    for (size_t i = 0; i < RULES_IN_BUCKET; i++) {
        uint64_t present = __atomic_load_n(&entries[i].check, __ATOMIC_RELAXED);
        if (present == check)
            return;
        chosen = chosen ?: present ? NULL : &entries[i];
    }
    /* Not by turns alone, or two rules of one stack could take each other's place for ever. */
    chosen = chosen ?: &entries[rule_mix(key + ++evictions) >> 32 & (RULES_IN_BUCKET - 1)];
    __atomic_store_n(&chosen->rule.bits, packed.bits, __ATOMIC_RELAXED);
    __atomic_store_n(&chosen->check, check, __ATOMIC_RELEASE);
}
