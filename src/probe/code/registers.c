#include "probe/code/registers.h"

#include <elf.h>
#include <string.h>

#include "base/parse.h"

/* In DWARF's order. */
static const struct {
    const char *name, *spellings;
} x86_64_registers[] = {
    {"%ax", "%rax %eax %ax %al "},       {"%dx", "%rdx %edx %dx %dl "},
    {"%cx", "%rcx %ecx %cx %cl "},       {"%bx", "%rbx %ebx %bx %bl "},
    {"%si", "%rsi %esi %si %sil "},      {"%di", "%rdi %edi %di %dil "},
    {"%bp", "%rbp %ebp %bp %bpl "},      {"%sp", "%rsp %esp %sp %spl "},
    {"%r8", "%r8 %r8d %r8w %r8b "},      {"%r9", "%r9 %r9d %r9w %r9b "},
    {"%r10", "%r10 %r10d %r10w %r10b "}, {"%r11", "%r11 %r11d %r11w %r11b "},
    {"%r12", "%r12 %r12d %r12w %r12b "}, {"%r13", "%r13 %r13d %r13w %r13b "},
    {"%r14", "%r14 %r14d %r14w %r14b "}, {"%r15", "%r15 %r15d %r15w %r15b "},
};

static const char *const i386_registers[] = {"%ax", "%cx", "%dx", "%bx",
                                             "%sp", "%bp", "%si", "%di"};

static const char *const arm64_registers[] = {
    "%x0",  "%x1",  "%x2",  "%x3",  "%x4",  "%x5",  "%x6",  "%x7",  "%x8",  "%x9",  "%x10",
    "%x11", "%x12", "%x13", "%x14", "%x15", "%x16", "%x17", "%x18", "%x19", "%x20", "%x21",
    "%x22", "%x23", "%x24", "%x25", "%x26", "%x27", "%x28", "%x29", "%lr",  "%sp",
};

const char *probe_register_of_dwarf(unsigned machine, uint64_t number)
{
    if (machine == EM_X86_64 && number < ARRAY_SIZE(x86_64_registers))
        return x86_64_registers[number].name;
    if (machine == EM_386 && number < ARRAY_SIZE(i386_registers))
        return i386_registers[number];
    if (machine == EM_AARCH64 && number < ARRAY_SIZE(arm64_registers))
        return arm64_registers[number];
    return NULL;
}

const char *probe_register_of_assembler(unsigned machine, const char *name)
{
    uint64_t number;
    if (machine == EM_AARCH64) {
        if (!strcmp(name, "sp"))
            return "%sp";
        bool numbered = (*name == 'x' || *name == 'w') && parse_unsigned(name + 1, &number);
        return numbered ? probe_register_of_dwarf(machine, number) : NULL;
    }
    if ((machine != EM_X86_64 && machine != EM_386) || *name != '%')
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(x86_64_registers); i++) {
        const char *found = strstr(x86_64_registers[i].spellings, name);
        if (found && found[strlen(name)] == ' ')
            return x86_64_registers[i].name;
    }
    return NULL;
}

const char *probe_register_of_result(unsigned machine)
{
    return machine == EM_AARCH64 ? "%x0" : "%ax";
}
