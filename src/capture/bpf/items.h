/* What syscall/copy_steps.h needs to copy a call's contents in the kernel. */
#pragma once

#include "capture/bpf/descriptors.h"

COPY_INLINE bool read_bytes(struct call_copy *copy, void *buffer, __u64 size, __u64 address)
{
    return copying.is_enabled && !bpf_probe_read_user(buffer, size, (void *)address);
}

COPY_INLINE long read_string(struct call_copy *copy, void *buffer, __u64 size, __u64 address)
{
    return bpf_probe_read_user_str(buffer, size, (void *)address);
}

COPY_INLINE __u64 payload_limit(struct call_copy *copy)
{
    return copying.payload;
}

static __always_inline void begin_copy(struct call_copy *copy, struct task_struct *task,
                                       struct pt_regs *registers)
{
    copy->used = copy->missed = copy->exited = 0;
    copy->compat = in_compat_call(task);
    read_arguments(registers, copy->compat, copy->arguments);
}

/* A 32-bit program's result, whose upper half may hold anything. */
static __always_inline long narrow_result(long result)
{
    return (__u32)result >= (__u32)-LARGEST_ERRNO ? (long)(int)result : (long)(__u32)result;
}

/* For an exec whose strings were not yet in memory at the entry. The old memory is gone, but the
 * kernel has its own copy of the path, and the new program has the words. */
static __always_inline void copy_after_exec(struct call_copy *copy, const struct call_plan *plan,
                                            struct task_struct *task, struct linux_binprm *program)
{
    __u8 words = plan->rules[1].kind == COPY_WORDS ? 1 : 2;
    /* That of execveat is not the one that was given, and only finds the script among the words. */
    copy->argument = 0;
    copy->is_inner = words != 1;
    __u8 *chunk = copy->missed && begin_piece(copy) ? next_chunk(copy) : NULL;
    if (!chunk)
        return;
    end_string(copy, bpf_probe_read_kernel_str(chunk, CHUNK_BYTES + 1, program->filename));
    if (!(copy->missed >> words & 1))
        return;
    copy->argument = words;
    copy->is_inner = false;
    __u64 start = task->mm->arg_start, size = task->mm->arg_end - start;
    if (!add_bytes(copy, start, size, COPY_LONGEST_WORDS))
        return;
    bool is_script = BPF_CORE_READ(program, interp) != BPF_CORE_READ(program, filename);
    copy->is_inner = false;
    end_piece(copy, is_script ? PIECE_SCRIPT_WORDS : PIECE_WORDS, piece_size(copy) < size);
}
