#include "probe/code/exits.h"

#include "probe/code/computed_jumps.h"
#include "probe/code/golang.h"

/* In instructions. */
#define LONGEST_STACK_CHECK 8

void function_exits_deinit(struct function_exits *exits)
{
    vector_deinit(&exits->list);
}

/* Whether the code at an address makes one call and then starts the function over. */
static bool grows_stack(const struct body *body, uint64_t address)
{
    const struct step *step = body_step_at(body, address);
    size_t calls = 0;
    for (; step && step < vector_last(&body->steps); step++) {
        if (step->flow != FLOW_NEXT && step->flow != FLOW_CALL)
            break;
        calls += step->flow == FLOW_CALL;
    }
    return calls == 1 && step->flow == FLOW_JUMP && step->target == body->start;
}

static const struct step *find_entry(const struct body *body)
{
    const struct step *first = body_step_at(body, body->start), *entry = first;
    if (first->refuses_probes && first->flow == FLOW_NEXT && !first->changes_source)
        return body_step_at(body, first->address + first->size) ?: first;
    if (!golang_has_function_at(body->binary, body->start))
        return first;
    for (const struct step *step = first;
         step < vector_last(&body->steps) && step - first < LONGEST_STACK_CHECK; step++) {
        if (step->flow == FLOW_BRANCH && grows_stack(body, step->target))
            entry = step + 1;
    }
    return entry;
}

static enum exit_kind kind_of_jump(const struct body *body, uint64_t target)
{
    struct symbol symbol;
    return probe_binary_symbol_at(body->binary, target, &symbol) &&
                   !strcmp(symbol.name, "__x86_return_thunk")
               ? EXIT_RETURN
               : EXIT_TAIL_CALL;
}

static bool is_exit(const struct body *body, const struct step *entry, const struct step *step,
                    enum exit_kind *kind)
{
    if (step->flow == FLOW_RETURN || step->flow == FLOW_COMPUTED_JUMP) {
        *kind = step->flow == FLOW_RETURN ? EXIT_RETURN : EXIT_TAIL_CALL;
        return step->flow == FLOW_RETURN || computed_jump_leaves(body, step);
    }
    const struct step *passed = body_step_at(body, step->target);
    bool loops = passed == entry || (passed && passed + 1 == entry && passed->refuses_probes);
    if (!step_jumps(step) || (!loops && body_holds(body, step->target)))
        return false;
    *kind = loops ? EXIT_LOOP : kind_of_jump(body, step->target);
    return true;
}

struct error *function_exits_find(struct probe_binary *binary, uint64_t start, uint64_t entry,
                                  struct function_exits *exits)
{
    CLEANUP(body_deinit) struct body body;
    TRY(body_read(&body, binary, start));
    const struct step *first = entry == start ? find_entry(&body) : body_step_at(&body, entry);
    if (!first)
        return error_create("no instruction starts at 0x%" PRIx64, entry);
    exits->entry = *first;
    vector_for_each (step, &body.steps) {
        enum exit_kind kind;
        if (is_exit(&body, first, step, &kind))
            vector_push(&exits->list, (struct function_exit){.step = *step, .kind = kind});
    }
    return NULL;
}
