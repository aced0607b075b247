#include "probe/code/computed_jumps.h"

/* The first entries of a table may lead to a part that was not found. */
#define ENTRIES_TRIED 4
#define LONGEST_SEARCH 4096

/* Some linkers leave a pointer's value only in its relocation. */
static uint64_t pointer_at(const struct elf_file *file, uint64_t address)
{
    struct cursor contents = elf_cursor(file, elf_bytes_at_address(file, address));
    uint64_t value = elf_word(file, &contents);
    const struct elf_section *relocations = elf_section_named(file, ".rela.dyn");
    if (value || contents.failed || !relocations)
        return value;
    for (struct cursor cursor = elf_cursor(file, relocations->bytes); cursor_left(&cursor);) {
        uint64_t place = elf_word(file, &cursor);
        elf_word(file, &cursor);
        value = elf_word(file, &cursor);
        if (place == address)
            return value;
    }
    return 0;
}

static bool is_label(const struct body *body, uint64_t address)
{
    return address != body->start && body_step_at(body, address);
}

static bool is_table_of_labels(const struct body *body, uint64_t address)
{
    const struct elf_file *file = body->binary->file;
    for (uint64_t i = 0; i < ENTRIES_TRIED; i++) {
        if (is_label(body, pointer_at(file, address + i * (file->wide ? 8 : 4))))
            return true;
    }
    return false;
}

/* The fixed address that an instruction puts in a register or in memory, else 0. */
static uint64_t address_taken(const struct step *step)
{
    const struct operand *source = &step->source;
    bool is_fixed = step->operation == OPERATION_ADDRESS
                        ? !source->base && !source->index
                        : step->operation == OPERATION_MOVE && source->kind == OPERAND_CONSTANT;
    return is_fixed ? source->value : 0;
}

/* The last instruction that sets a register, among those that always run just before `step`. */
static const struct step *find_writer(const struct body *body, const struct step *step,
                                      unsigned wanted)
{
    for (size_t left = LONGEST_SEARCH; step > body->steps.items && left; left--) {
        step--;
        if (step->flow != FLOW_NEXT && step->flow != FLOW_BRANCH)
            break;
        if (step->written == wanted)
            return step;
    }
    return NULL;
}

/* Whether the function takes the address of a label, or of a table of them. */
static bool keeps_labels(const struct body *body)
{
    vector_for_each (step, &body->steps) {
        uint64_t address = address_taken(step);
        if (address && (is_label(body, address) || is_table_of_labels(body, address)))
            return true;
    }
    return false;
}

/* Where the table is that `load` takes an entry from; 0 if that is not plain. */
static uint64_t table_of(const struct body *body, const struct step *load)
{
    const struct operand *source = &load->source;
    if (source->kind != OPERAND_MEMORY || !source->base)
        return source->kind == OPERAND_MEMORY ? source->value : 0;
    const struct step *writer = find_writer(body, load, source->base);
    return writer && address_taken(writer) ? address_taken(writer) + source->value : 0;
}

bool computed_jump_leaves(const struct body *body, const struct step *jump)
{
    if (jump->is_untracked || body_has_frame_at(body, jump->address))
        return false;
    const struct step *origin = jump;
    if (jump->source.kind == OPERAND_REGISTER)
        origin = find_writer(body, jump, jump->source.base) ?: jump;
    /* Position-independent tables hold distances, and nobody adds to a pointer to a function. */
    if (origin->operation == OPERATION_ADD ||
        (origin->operation == OPERATION_ADDRESS && origin->source.base && origin->source.index))
        return false;
    uint64_t table = table_of(body, origin);
    return table ? !is_table_of_labels(body, table) : !keeps_labels(body);
}
