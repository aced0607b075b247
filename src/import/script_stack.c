#include "import/script_stack.h"

#define MOST_WAITING 256

void script_stack_begin(struct script_stack *stack)
{
    stack->depth = stack->waiting.count = stack->texts.size = 0;
    importer_begin_stack(stack->importer);
}

static struct text text_at(const struct script_stack *stack, size_t start, size_t end)
{
    return (struct text){stack->texts.data + start, end - start};
}

const char *script_stack_flush(struct script_stack *stack)
{
    const char *problem = NULL;
    vector_for_each (frame, &stack->waiting) {
        const struct waiting_frame *outer = vector_last(&stack->waiting);
        struct imported_frame named = {.function = text_at(stack, frame->function, frame->object),
                                       .object = text_at(stack, outer->object, outer->file),
                                       .file = text_at(stack, frame->file, frame->end),
                                       .line = frame->line,
                                       .address = frame->address};
        if ((problem = importer_push_frame(stack->importer, &named)))
            break;
    }
    if (stack->depth == stack->waiting.count)
        importer_mark_own_frame(stack->importer);
    stack->waiting.count = stack->texts.size = 0;
    return problem;
}

const char *script_stack_add(struct script_stack *stack, const struct script_frame *frame)
{
    const struct waiting_frame *last = stack->waiting.count ? vector_last(&stack->waiting) : NULL;
    if (last && (!last->is_inlined || last->address != frame->address ||
                 stack->waiting.count == MOST_WAITING)) {
        const char *problem = script_stack_flush(stack);
        if (problem)
            return problem;
    }
    struct output *texts = &stack->texts;
    struct waiting_frame waiting = {
        .address = frame->address, .function = texts->size, .is_inlined = frame->is_inlined};
    if (frame->has_function) {
        output_bytes(texts, frame->function.data, frame->function.size);
    } else {
        output_string(texts, "0x");
        output_hex(texts, frame->address, 0);
    }
    waiting.object = texts->size;
    output_bytes(texts, frame->object.data, frame->object.size);
    waiting.file = waiting.end = texts->size;
    output_reserve(texts, 1);
    vector_push(&stack->waiting, waiting);
    stack->depth++;
    return NULL;
}

bool script_stack_add_source(struct script_stack *stack, const struct script_source *source)
{
    struct waiting_frame *last = stack->waiting.count ? vector_last(&stack->waiting) : NULL;
    if (!last || last->end != last->file)
        return false;
    output_bytes(&stack->texts, source->file.data, source->file.size);
    last->end = stack->texts.size;
    last->line = source->line;
    last->is_inlined |= source->is_inlined;
    return true;
}

void script_stack_deinit(struct script_stack *stack)
{
    vector_deinit(&stack->waiting);
    output_deinit(&stack->texts);
}
