#include "syscall/selection.h"

#include <fnmatch.h>

#include "base/suggest.h"

static bool any_matches(const string_list *patterns, const char *name)
{
    vector_for_each (pattern, patterns) {
        if (!fnmatch(*pattern, name, 0))
            return true;
    }
    return false;
}

bool syscall_selection_matches(const struct syscall_selection *selection, enum arch arch,
                               int64_t number)
{
    const char *name = syscall_name(arch, number);
    if (!name)
        return !selection->included.count;
    return (!selection->included.count || any_matches(&selection->included, name)) &&
           !any_matches(&selection->excluded, name);
}

static struct error *unknown_call(const char *pattern)
{
    struct suggestions suggestions = {.typed = pattern};
    for (size_t i = 0; i < syscall_count(ARCH_NATIVE); i++)
        suggestions_offer(&suggestions, syscall_at(ARCH_NATIVE, i).call->name);
    return suggestions_advise(
        &suggestions, error_usage("no system call matches '%s'", pattern), "",
        "give a name, a glob such as 'open*', or a tracepoint as SYSTEM:NAME");
}

/* Whether any call matches. Sets their `left_out`, unless `selection` is NULL. */
static bool visit_matches(struct syscall_selection *selection, const char *pattern)
{
    bool found = false;
    for (enum arch arch = ARCH_UNKNOWN; arch <= ARCH_RISCV64; arch++) {
        for (size_t i = 0; i < syscall_count(arch); i++) {
            struct syscall_number each = syscall_at(arch, i);
            if (fnmatch(pattern, each.call->name, 0))
                continue;
            found = true;
            if (selection && each.number < SYSCALL_USUAL_NUMBERS)
                selection->left_out[arch][each.number] =
                    !syscall_selection_matches(selection, arch, each.number);
        }
    }
    return found;
}

struct error *syscall_selection_add(struct syscall_selection *selection, const char *pattern,
                                    bool exclude)
{
    if (!visit_matches(NULL, pattern))
        return unknown_call(pattern);
    if (!exclude && !selection->included.count)
        memset(selection->left_out, true, sizeof selection->left_out);
    string_list_add(exclude ? &selection->excluded : &selection->included, pattern);
    visit_matches(selection, pattern);
    return NULL;
}

void syscall_selection_exceptions(const struct syscall_selection *selection, enum arch arch,
                                  int_list *numbers, bool *others)
{
    *others = !selection->included.count;
    for (size_t i = 0; i < syscall_count(arch); i++) {
        uint32_t number = syscall_at(arch, i).number;
        if (syscall_selection_has(selection, arch, number) != *others)
            vector_push(numbers, (int)number);
    }
}

void syscall_selection_deinit(struct syscall_selection *selection)
{
    string_list_deinit(&selection->included);
    string_list_deinit(&selection->excluded);
}
