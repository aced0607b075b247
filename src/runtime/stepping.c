#include "runtime/stepping.h"

#include "unwind/x86_code.h"

#define MOST_CACHED_NUMBERS ((size_t)1 << 20)

bool code_names_find(const struct code_names *cache, struct address_key key,
                     struct inlined_names *names)
{
    const struct cached_names *entry = table_find(&cache->entries, &key);
    if (!entry)
        return false;
    names->count = entry->count;
    memcpy(names->numbers, cache->numbers.items + entry->first,
           entry->count * sizeof *names->numbers);
    return true;
}

void code_names_add(struct code_names *cache, struct address_key key,
                    const struct inlined_names *names)
{
    if (!names->count)
        return;
    if (cache->numbers.count > MOST_CACHED_NUMBERS) {
        table_clear(&cache->entries);
        cache->numbers.count = 0;
    }
    *table_get(&cache->entries, &key) =
        (struct cached_names){key, (uint32_t)cache->numbers.count, names->count};
    for (uint32_t i = 0; i < names->count; i++)
        vector_push(&cache->numbers, names->numbers[i]);
}

void code_names_deinit(struct code_names *cache)
{
    table_deinit(&cache->entries);
    vector_deinit(&cache->numbers);
}

void frame_add_names(const struct foreign_frame *frame, const struct inlined_names *names,
                     placed_frames *frames)
{
    for (uint32_t i = 0; i < names->count; i++)
        vector_push(frames,
                    (struct placed_frame){named_frame_address(names->numbers[i]), frame->sp});
}

enum foreign_step frame_return(struct foreign_frame *frame, uint64_t slot, uint64_t fp)
{
    if (slot < frame->sp || slot % STACK_WORD)
        return FOREIGN_STUCK;
    if (!stack_read(frame->stack, slot, &frame->ip))
        return FOREIGN_OUTSIDE_COPY;
    frame->sp = slot + STACK_WORD;
    frame->fp = fp;
    frame->is_return = true;
    return FOREIGN_STEPPED;
}

enum foreign_step frame_leave(struct foreign_frame *frame)
{
    return frame_return(frame, frame->fp + STACK_WORD, frame_word(frame, frame->fp));
}

bool frame_may_return_to(const struct foreign_frame *frame, struct remote *memory, uint64_t address)
{
    const struct unwind_request *request = frame->request;
    uint8_t code[X86_LONGEST_CALL];
    return request->find_code(request->context, address - 1).kind != UNWIND_CODE_NONE &&
           remote_read(memory, address - sizeof code, code, sizeof code) &&
           x86_bytes_end_call((struct bytes){code, sizeof code}, true);
}
