#include "syscall/syscall.h"

#include <stdio.h>
#include <string.h>

#include "base/search.h"
#include "syscall/tables.h"

const struct syscall *syscall_find(enum arch arch, int64_t number)
{
    const struct number_table *table = &syscall_numbers[arch];
    size_t place = (size_t)number;
    /* Most tables begin without gaps. */
    if (place >= table->count || table->rows[place].number != number)
        place = COUNT_LEADING(i, table->count, table->rows[i].number < number);
    if (place == table->count || table->rows[place].number != number)
        return NULL;
    return &syscall_calls[table->rows[place].call];
}

const char *syscall_name(enum arch arch, int64_t number)
{
    const struct syscall *call = syscall_find(arch, number);
    return call ? call->name : NULL;
}

const char *syscall_label(enum arch arch, int64_t number, char buffer[SYSCALL_LABEL_SIZE])
{
    const char *name = syscall_name(arch, number);
    if (name)
        return name;
    snprintf(buffer, SYSCALL_LABEL_SIZE, "syscall_%" PRId64, number);
    return buffer;
}

bool syscall_is_futex(enum arch arch, int64_t number)
{
    const char *name = syscall_name(arch, number);
    return name && (!strcmp(name, "futex") || !strcmp(name, "futex_time64"));
}

size_t syscall_count(enum arch arch)
{
    return syscall_numbers[arch].count;
}

struct syscall_number syscall_at(enum arch arch, size_t index)
{
    const struct number_row *row = &syscall_numbers[arch].rows[index];
    return (struct syscall_number){row->number, &syscall_calls[row->call]};
}

int64_t syscall_number(enum arch arch, const char *name)
{
    for (size_t i = 0; i < syscall_count(arch); i++) {
        struct syscall_number each = syscall_at(arch, i);
        if (!strcmp(each.call->name, name))
            return each.number;
    }
    return -1;
}

const char *syscall_name_of_tracepoint(const char *name)
{
    static const char *const renamed[][2] = {
        {"newfstat", "fstat"}, {"newlstat", "lstat"},      {"newstat", "stat"},
        {"newuname", "uname"}, {"sendfile64", "sendfile"}, {"umount", "umount2"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(renamed); i++) {
        if (!strcmp(renamed[i][0], name))
            return renamed[i][1];
    }
    return name;
}

enum arch syscall_compat_arch(enum arch arch)
{
    return arch == ARCH_X86_64 ? ARCH_I386 : arch == ARCH_ARM64 ? ARCH_ARM : ARCH_UNKNOWN;
}

static const struct errno_row *find_errno(enum arch arch, int number)
{
    for (size_t i = 0; i < syscall_errno_count; i++) {
        if (syscall_errnos[i].number == number && syscall_errnos[i].arches & ARCH_BIT(arch))
            return &syscall_errnos[i];
    }
    return NULL;
}

const char *errno_name(enum arch arch, int number)
{
    const struct errno_row *row = find_errno(arch, number);
    return row ? row->name : NULL;
}

const char *errno_text(enum arch arch, int number)
{
    const struct errno_row *row = find_errno(arch, number);
    return row ? row->text : NULL;
}
