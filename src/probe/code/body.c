#include "probe/code/body.h"

#include "base/parse.h"
#include "base/search.h"

#define MOST_PARTS 64
#define LARGEST_BODY ((uint64_t)2 << 20)

void body_deinit(struct body *body)
{
    disassembler_destroyp(&body->disassembler);
    vector_deinit(&body->parts);
    vector_deinit(&body->steps);
}

bool body_holds(const struct body *body, uint64_t address)
{
    vector_for_each (part, &body->parts) {
        if (interval_holds(*part, address))
            return true;
    }
    return false;
}

const struct step *body_step_at(const struct body *body, uint64_t address)
{
    const struct step *steps = body->steps.items;
    size_t rank = COUNT_LEADING(i, body->steps.count, steps[i].address < address);
    return rank < body->steps.count && steps[rank].address == address ? &steps[rank] : NULL;
}

bool body_has_frame_at(const struct body *body, uint64_t address)
{
    unsigned base, first_base;
    int64_t offset, first_offset;
    return probe_binary_frame_address(body->binary, body->start, &first_base, &first_offset) &&
           probe_binary_frame_address(body->binary, address, &base, &offset) &&
           (base != first_base || offset != first_offset);
}

static struct error *add_part(struct body *body, struct interval part)
{
    struct bytes code = elf_bytes_at_address(body->binary->file, part.from);
    uint64_t size = part.until - part.from;
    if (!size || size > MIN(code.size, LARGEST_BODY - body->size) ||
        body->parts.count == MOST_PARTS)
        return error_create("its code at 0x%" PRIx64 " is too large, or not in the file",
                            part.from);
    vector_push(&body->parts, part);
    body->size += size;
    for (uint64_t at = 0; at < size; at += vector_last(&body->steps)->size) {
        struct step step = disassembler_step(
            body->disassembler, (struct bytes){code.data + at, size - at}, part.from + at);
        if (step.flow == FLOW_UNKNOWN)
            return error_create("the bytes at 0x%" PRIx64 " are no instruction that Capstone knows",
                                step.address);
        vector_push(&body->steps, step);
    }
    return NULL;
}

/* A stripped file does not name the cold part of a function. It is the code that jumps back. */
static bool jumps_back(struct body *body, struct interval range)
{
    struct bytes code = elf_bytes_at_address(body->binary->file, range.from);
    uint64_t size = MIN(range.until - range.from, MIN(code.size, LARGEST_BODY));
    for (uint64_t at = 0; at < size;) {
        struct step step = disassembler_step(
            body->disassembler, (struct bytes){code.data + at, size - at}, range.from + at);
        if (step_jumps(&step) && step.target != body->start && body_holds(body, step.target))
            return true;
        at += step.size;
    }
    return false;
}

/* Whether `symbol` is like parse.cold or parse.part.0, and `owner` like parse or parse.isra.0. */
static bool is_fragment_of(const char *symbol, const char *owner)
{
    return strstr(symbol, ".cold") ||
           (strstr(symbol, ".part.") && !strncmp(symbol, owner, strcspn(symbol, ".")) &&
            strcspn(symbol, ".") == strcspn(owner, "."));
}

/* Whether a jump out of the parts so far goes on with the same function, in `other`. */
static bool continues_in(struct body *body, const struct step *jump, const struct symbol *own,
                         const struct symbol *other)
{
    if (!other->made_up && is_fragment_of(other->name, own->name))
        return true;
    if (!other->made_up && jump->target == other->start)
        return false;
    return body_has_frame_at(body, jump->address) ||
           (other->made_up && jumps_back(body, (struct interval){other->start, other->end}));
}

/* Only a jump table may lead to it. Functions of one name have cold parts of one name. */
static struct error *add_cold_part(struct body *body, const struct symbol *own)
{
    AUTO_FREE char *name = xasprintf("%s.cold", own->name);
    CLEANUP(probe_functions_deinit) struct probe_functions found = {0};
    probe_binary_functions(body->binary, name, &found);
    const struct probe_function *cold = found.list.items;
    if (found.list.count != 1 || !cold->size || body_holds(body, cold->address))
        return NULL;
    return add_part(body, (struct interval){cold->address, cold->address + cold->size});
}

static struct error *add_other_parts(struct body *body, const struct symbol *own)
{
    bool sought_cold_part = false;
    for (size_t i = 0; i < body->steps.count; i++) {
        struct step step = body->steps.items[i];
        struct symbol other;
        if (step.flow == FLOW_COMPUTED_JUMP && !sought_cold_part) {
            sought_cold_part = true;
            TRY(add_cold_part(body, own));
        }
        if (step_jumps(&step) && !body_holds(body, step.target) &&
            probe_binary_symbol_at(body->binary, step.target, &other) &&
            continues_in(body, &step, own, &other))
            TRY(add_part(body, (struct interval){other.start, other.end}));
    }
    return NULL;
}

/* The C library jumps over a lock prefix while a process has one thread. */
static bool starts_instruction(const struct body *body, uint64_t address)
{
    const struct step *prefixed = body_step_at(body, address - 1);
    return body_step_at(body, address) || (prefixed && prefixed->refuses_probes);
}

/* A probe overwrites a byte, which must be neither data nor the middle of an instruction. */
static struct error *check_steps(const struct body *body)
{
    bool uses_labels = false;
    vector_for_each (step, &body->steps)
        uses_labels |= step->flow == FLOW_COMPUTED_JUMP;
    vector_for_each (step, &body->steps) {
        if (step_jumps(step) && body_holds(body, step->target) &&
            !starts_instruction(body, step->target))
            return error_create("the jump at 0x%" PRIx64 " leads into the middle of an instruction",
                                step->address);
        uint64_t place = step->source.value;
        bool names_itself = step->source.kind == OPERAND_MEMORY && !step->source.base &&
                            place != body->start && body_holds(body, place);
        if (names_itself && !(uses_labels && step->operation == OPERATION_ADDRESS))
            return error_create("it has data among its instructions, at 0x%" PRIx64, place);
    }
    return NULL;
}

static int compare_steps(const void *left, const void *right)
{
    return COMPARE(((const struct step *)left)->address, ((const struct step *)right)->address);
}

struct error *body_read(struct body *body, struct probe_binary *binary, uint64_t start)
{
    *body = (struct body){.binary = binary, .start = start};
    struct symbol own;
    if (!probe_binary_symbol_at(binary, start, &own) || own.start != start)
        return error_create("no symbol or unwind table says that a function starts there");
    TRY(disassembler_create(elf_arch(binary->file), true, &body->disassembler));
    TRY(add_part(body, (struct interval){own.start, own.end}));
    TRY(add_other_parts(body, &own));
    vector_sort(&body->steps, compare_steps);
    return check_steps(body);
}
