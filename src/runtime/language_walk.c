#include "runtime/language_walk.h"

struct stepping {
    const struct unwind_request *request;
    struct runtime_process *process;
    placed_frames *frames;
};

static struct unwind_code find_code(void *context, uint64_t address)
{
    const struct unwind_request *request = ((const struct stepping *)context)->request;
    return request->find_code(request->context, address);
}

static void note_rule(void *context, uint64_t address, const struct rule *rule)
{
    const struct unwind_request *request = ((const struct stepping *)context)->request;
    request->note_rule(request->context, address, rule);
}

static bool find_generated(void *context, uint64_t address, struct bytes *eh_frame,
                           uint64_t *offset)
{
    const struct unwind_request *request = ((const struct stepping *)context)->request;
    return request->find_generated(request->context, address, eh_frame, offset);
}

static enum foreign_step step_foreign(void *context, struct foreign_frame *frame)
{
    const struct stepping *stepping = context;
    placed_frames *frames = stepping->frames;
    /* The unwinder may start again from the leaf. */
    while (frames->count && vector_last(frames)->place >= frame->sp)
        frames->count--;
    if (!runtime_process_attach(stepping->process, !frame->is_in_file))
        return FOREIGN_NOT_MINE;
    return stepping->process->binary->kind->step(stepping->process, frame, frames);
}

/* The result takes the place of the native frames. */
static void join(struct language_walker *walker, const struct language_stack *stack, bool is_whole)
{
    language_stack_join(stack, &walker->native, is_whole, &walker->joined);
    placed_frames spare = walker->native;
    walker->native = walker->joined;
    walker->joined = spare;
}

enum unwind_outcome language_walk(struct language_walker *walker, struct unwinder *unwinder,
                                  struct language_request request, uint64_t *addresses, size_t most,
                                  size_t *count)
{
    struct stepping stepping = {request.unwinding, request.process, &walker->stepped.frames};
    struct unwind_request unwinding = *request.unwinding;
    vector_reserve(&walker->stack_pointers, most + 1);
    unwinding.context = &stepping;
    unwinding.find_code = find_code;
    unwinding.note_rule = unwinding.note_rule ? note_rule : NULL;
    unwinding.find_generated = unwinding.find_generated ? find_generated : NULL;
    unwinding.step_foreign = request.process ? step_foreign : NULL;
    unwinding.stack_pointers = walker->stack_pointers.items;
    walker->stepped.frames.count = walker->native.count = 0;
    enum unwind_outcome outcome = unwinder_walk(unwinder, &unwinding, addresses, most, count);
    for (size_t i = 0; i < *count; i++)
        vector_push(&walker->native,
                    (struct placed_frame){addresses[i], unwinding.stack_pointers[i]});
    join(walker, &walker->stepped, outcome == UNWIND_COMPLETE);
    if (request.heap)
        join(walker, request.heap, outcome == UNWIND_COMPLETE);
    *count = MIN(walker->native.count, most);
    for (size_t i = 0; i < *count; i++)
        addresses[i] = walker->native.items[i].address;
    return walker->native.count > most || (request.heap && request.heap->is_cut) ? UNWIND_TOO_DEEP
                                                                                 : outcome;
}

void language_walker_deinit(struct language_walker *walker)
{
    language_stack_deinit(&walker->stepped);
    vector_deinit(&walker->native);
    vector_deinit(&walker->joined);
    vector_deinit(&walker->stack_pointers);
}
