#include "probe/numbered_arguments.h"

#include <ctype.h>

#include "probe/code/golang.h"

#define PREFIX "$arg"
#define MOST_ARGUMENTS 127

static const struct convention {
    enum arch arch;
    const char *registers[9];
    unsigned first_on_stack; /* from the stack pointer */
} conventions[] = {
    {ARCH_X86_64, {"di", "si", "dx", "cx", "r8", "r9"}, 8},
    {ARCH_ARM64, {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7"}, 0},
};

/* NULL in Go and on other processors. */
static const struct convention *convention_at(const struct probe_target *target,
                                              const struct probe_place *place)
{
    for (size_t i = 0; i < ARRAY_SIZE(conventions); i++) {
        if (conventions[i].arch == elf_arch(target->binary->file) && target->binary->file->wide &&
            !golang_has_function_at(target->binary, place->function.address))
            return &conventions[i];
    }
    return NULL;
}

static void put_location(const struct convention *convention, size_t index, struct output *output)
{
    size_t in_registers = 0;
    while (convention->registers[in_registers])
        in_registers++;
    if (index < in_registers)
        output_printf(output, "%%%s", convention->registers[index]);
    else
        output_printf(output, "+%zu(%%sp)",
                      convention->first_on_stack + (index - in_registers) * sizeof(uint64_t));
}

struct error *numbered_arguments_expand(const struct probe_target *target,
                                        const struct probe_place *place, bool at_return,
                                        struct output *arguments)
{
    if (target->is_kernel || !strstr(output_as_string(arguments), PREFIX))
        return NULL;
    const struct convention *convention = convention_at(target, place);
    if (!convention)
        return error_create("$argN needs the C calling convention of x86-64 or arm64, which %s "
                            "does not follow; fetch a parameter by its name, or a register",
                            place->name);
    if (at_return || place->offset)
        return error_create("$argN is known only at a function's first instruction, and this probe "
                            "is further into %s; fetch variables by their names",
                            place->function.name);
    AUTO_FREE char *text = xstrdup(output_as_string(arguments));
    arguments->size = 0;
    char *rest = text;
    for (char *found; (found = strstr(rest, PREFIX));) {
        output_bytes(arguments, rest, (size_t)(found - rest));
        rest = found + strlen(PREFIX);
        size_t number = isdigit((unsigned char)*rest) ? strtoul(rest, &rest, 10) : 0;
        if (!number || number > MOST_ARGUMENTS)
            return error_create("$arg needs a number from 1 to %d, as in $arg1", MOST_ARGUMENTS);
        put_location(convention, number - 1, arguments);
    }
    output_string(arguments, rest);
    return NULL;
}
