#include "capture/syscalls/kernel_filter.h"

#include "base/output.h"
#include "syscall/syscall.h"

/* The kernel refuses a filter longer than a page. */
#define LONGEST_FILTER 4000

/* Numbers mean other calls in a 32-bit program, so a number passes if either meaning is chosen. */
static bool number_is_needed(const struct syscall_selection *selection, int number, bool with_exits)
{
    const enum arch arches[] = {ARCH_NATIVE, syscall_compat_arch(ARCH_NATIVE)};
    for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
        const struct syscall *call = syscall_find(arches[i], number);
        if (syscall_selection_has(selection, arches[i], number) ||
            (with_exits && call && call->result == SYSCALL_NEVER))
            return true;
    }
    return false;
}

/* -1 is the number with which sigreturn ends. */
char *kernel_filter_compile(const struct syscall_selection *selection, bool with_exits)
{
    if (!syscall_selection_is_narrow(selection))
        return NULL;
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    output_printf(&text, "id < 0 || id >= %d", SYSCALL_USUAL_NUMBERS);
    for (int number = 0; number < SYSCALL_USUAL_NUMBERS; number++) {
        int first = number;
        while (number < SYSCALL_USUAL_NUMBERS && number_is_needed(selection, number, with_exits))
            number++;
        if (number == first + 1)
            output_printf(&text, " || id == %d", first);
        else if (number > first)
            output_printf(&text, " || (id >= %d && id < %d)", first, number);
    }
    return text.size > LONGEST_FILTER ? NULL : output_take_string(&text);
}
