#include "syscall/copy_plan.h"

#include <string.h>

#include "syscall/decoder.h"

#define LARGEST_FD_SET 1024

static struct copy_rule rule_for_structure(enum arch arch, const struct syscall_argument *argument)
{
    struct copy_rule rule = argument->copy;
    bool is_message = argument->table == STRUCTURE_MSGHDR || argument->table == STRUCTURE_MMSGHDR;
    rule.kind = argument->table == STRUCTURE_IOVEC    ? COPY_VECTORS
                : argument->table == STRUCTURE_POLLFD ? COPY_POLLS
                : is_message                          ? COPY_MESSAGES
                                                      : COPY_ARRAY;
    rule.size = (uint8_t)element_size(arch, argument);
    rule.most = is_message ? COPY_MOST_MESSAGES : COPY_MOST_ELEMENTS;
    return rule;
}

static struct copy_rule rule_for(enum arch arch, const struct syscall_argument *argument,
                                 const struct copy_options *options)
{
    struct copy_rule rule = argument->copy;
    if (argument->kind == SYSCALL_FD)
        rule.kind = options->descriptors ? COPY_DESCRIPTOR : COPY_NOTHING;
    if (!argument->is_pointer || !options->memory)
        return rule;
    if (argument->kind == SYSCALL_STRUCTURE)
        return rule_for_structure(arch, argument);
    rule.size = (uint8_t)element_size(arch, argument);
    rule.most = argument->kind == SYSCALL_DATA       ? options->payload
                : argument->kind == SYSCALL_SOCKADDR ? COPY_LONGEST_SOCKADDR
                : argument->kind == SYSCALL_FD_SET   ? LARGEST_FD_SET
                                                     : COPY_LONGEST_STRING;
    rule.kind = argument->kind == SYSCALL_STRING  ? COPY_STRING
                : argument->kind == SYSCALL_WORDS ? COPY_WORDS
                : rule.most                       ? COPY_ARRAY
                                                  : COPY_NOTHING;
    if (argument->kind == SYSCALL_FD_SET)
        rule.source = COUNT_OF_BITS;
    else if (argument->kind == SYSCALL_DATA)
        rule.source = COUNT_OF_BYTES;
    return rule;
}

static struct path_plan plan_paths(const struct syscall *call)
{
    struct path_plan plan = {.has_first = !syscall_first_descriptor(call)};
    for (unsigned i = 0; plan.has_first && i < call->argument_count; i++) {
        if (!call->arguments[i].flow)
            continue;
        plan.second = (uint8_t)i;
        plan.moves = call->result == SYSCALL_MESSAGES ? MOVES_MESSAGES : MOVES_BYTES;
    }
    if (call->result == SYSCALL_FD)
        plan.late = 1 + COPY_RESULT;
    else if (plan.has_first && call->arguments->copy.sides & SIDE_SUCCESS)
        plan.late = 1;
    return plan;
}

struct call_plan copy_plan(enum arch arch, int64_t number, const struct copy_options *options)
{
    const struct syscall *call = syscall_find(arch, number);
    if (!call)
        return (struct call_plan){0};
    struct call_plan plan = {.is_exec = !strncmp(call->name, "execve", strlen("execve")),
                             .paths = plan_paths(call)};
    for (unsigned i = 0; i < call->argument_count; i++) {
        plan.rules[i] = rule_for(arch, &call->arguments[i], options);
        plan.copies |= plan.rules[i].kind != COPY_NOTHING;
    }
    if (call->result == SYSCALL_CONNECTION && options->descriptors)
        plan.rules[COPY_RESULT] = (struct copy_rule){COPY_DESCRIPTOR, SIDE_SUCCESS};
    return plan;
}

int syscall_first_descriptor(const struct syscall *call)
{
    for (unsigned i = 0; call && i < call->argument_count; i++) {
        if (call->arguments[i].kind == SYSCALL_FD)
            return (int)i;
    }
    return -1;
}
