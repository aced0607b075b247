/* Runs one runtime's reader on a made-up process. An input is a struct image_head, the binary's
 * facts, a copy of a stack, and then pieces of memory: each an address, a 16-bit size and the
 * bytes. The seeds hold what the reader read of a real process for one sample. */
#pragma once

#include <time.h>

#include "fuzz.h"
#include "runtime/heap_reader.h"
#include "runtime/stepping.h"

#define MOST_STEPS 64

struct image_head {
    uint64_t seal, frames; /* an input whose rest has this hash must give so many */
    uint64_t facts_hash;   /* the facts come from stint's own tables, so they are not fuzzed */
    uint64_t bias, ip, sp, fp;
    uint64_t in_file; /* a bit for each frame */
    uint32_t tid, stack_size;
    uint64_t is_return;
};

static enum fetch_result fetch_piece(void *context, uint64_t address,
                                     uint8_t page[REMOTE_PAGE_SIZE])
{
    enum fetch_result result = FETCH_ABSENT;
    memset(page, 0, REMOTE_PAGE_SIZE);
    for (struct cursor pieces = *(const struct cursor *)context; cursor_left(&pieces);) {
        uint64_t offset = cursor_u64(&pieces) - address, size = cursor_u16(&pieces);
        const uint8_t *bytes = cursor_take(&pieces, size);
        if (bytes && offset < REMOTE_PAGE_SIZE) {
            memcpy(page + offset, bytes, MIN(size, REMOTE_PAGE_SIZE - offset));
            result = FETCH_DONE;
        }
    }
    return result;
}

static struct unwind_code find_any_code(UNUSED void *context, uint64_t address)
{
    return (struct unwind_code){address >> 20 ? UNWIND_CODE_JIT : UNWIND_CODE_NONE};
}

static void step_through(struct runtime_process *process, const struct image_head *head,
                         struct bytes stack, struct language_stack *found)
{
    const struct runtime_kind *kind = process->binary->kind;
    struct foreign_frame frame = {.ip = head->ip,
                                  .sp = head->sp,
                                  .fp = head->fp,
                                  .is_return = head->is_return,
                                  .stack = &(struct stack_copy){stack, head->sp, STACK_WORD},
                                  .request = &(struct unwind_request){.find_code = find_any_code}};
    if (!runtime_process_attach(process, true))
        return;
    kind->name_address(process, head->ip);
    for (size_t i = 0; i < MOST_STEPS; i++) {
        frame.is_in_file = head->in_file >> i & 1;
        enum foreign_step step = kind->step(process, &frame, &found->frames);
        if ((step == FOREIGN_NOT_MINE ? frame_leave(&frame) : step) != FOREIGN_STEPPED)
            break;
    }
}

static int read_image(const struct runtime_kind *kind, const uint8_t *data, size_t size)
{
    struct cursor input = cursor_make(data, size, false);
    const uint8_t *start = cursor_take(&input, sizeof(struct image_head));
    const uint8_t *facts = cursor_take(&input, kind->facts_size);
    struct image_head head;
    if (!facts)
        return 0;
    memcpy(&head, start, sizeof head);
    const uint8_t *stack = cursor_take(&input, head.stack_size);
    if (!stack || head.facts_hash != hash_bytes(facts, kind->facts_size))
        return 0;
    AUTO_FREE void *own_facts = xmemdup(facts, kind->facts_size);
    struct runtime_binary binary = {.kind = kind, .recognition = RUNTIME_KNOWN, .facts = own_facts};
    static struct page_cache pages = {.clock = CLOCK_MONOTONIC};
    CLEANUP(frame_names_deinit) struct frame_names names = {0};
    CLEANUP(runtime_process_deinit) struct runtime_process process;
    runtime_process_init(&process, &binary, head.bias,
                         remote_make(&pages, (struct page_source){fetch_piece, &input}), &names);
    CLEANUP(language_stack_deinit) struct language_stack found = {0};
    CLEANUP(heap_reader_deinit) struct heap_reader reader = {0};
    if (kind->walk)
        heap_reader_read(&reader, &process, &(struct heap_thread){.tid = (int32_t)head.tid},
                         &found);
    else
        step_through(&process, &head, (struct bytes){stack, head.stack_size}, &found);
    /* Mixed again, or libFuzzer would learn the right seal from the comparison. */
    if (hash_u64(head.seal ^ hash_bytes(data + sizeof head.seal, size - sizeof head.seal)) ==
        hash_u64(0))
        FUZZ_REQUIRE(found.frames.count == head.frames);
    return 0;
}
