#include "runtime/heap_reader.h"

#include "runtime/heap_place.h"

/* Where a pthread_t's thread block has the kernel's id. */
#define GLIBC_TID_OFFSET 720
#define MUSL_TID_OFFSET 48

struct heap_context {
    struct heap_reader *reader;
    struct remote *memory;
};

static struct heap_context *context_of(const struct heap_job *job)
{
    return job->context;
}

bool heap_read(struct heap_job *job, void *buffer, __u64 size, __u64 address)
{
    return remote_read(context_of(job)->memory, address, buffer, size);
}

void heap_loop(struct heap_job *job, __u32 most, heap_step *step)
{
    for (__u32 index = 0; index < most && !step(index, job);)
        index++;
}

bool heap_is_this_thread(struct heap_job *job, __u64 pthread)
{
    struct remote *memory = context_of(job)->memory;
    return remote_u32(memory, pthread + GLIBC_TID_OFFSET) == job->thread_name ||
           remote_u32(memory, pthread + MUSL_TID_OFFSET) == job->thread_name;
}

bool heap_knows_code(struct heap_job *job, __u64 code)
{
    return code_table_has(&context_of(job)->reader->codes, code);
}

void heap_describe_code(struct heap_job *job)
{
    job->description->runtime = (uint8_t)job->walk->plan.runtime;
    code_table_add(&context_of(job)->reader->codes,
                   (struct bytes){(const uint8_t *)job->description, sizeof *job->description});
}

bool heap_reader_read(struct heap_reader *reader, struct runtime_process *process,
                      struct heap_thread *thread, struct language_stack *stack)
{
    if (!reader->walk) {
        reader->walk = NEW(struct heap_walk);
        reader->description = NEW(struct code_description);
    }
    struct heap_walk *walk = reader->walk;
    memset(walk, 0, offsetof(struct heap_walk, frames));
    walk->thread = thread->hint;
    walk->bias = process->bias;
    walk->plan = *(const struct heap_plan *)process->binary->facts;
    struct heap_context context = {reader, &process->memory};
    process->binary->kind->walk(&(struct heap_job){.walk = walk,
                                                   .description = reader->description,
                                                   .context = &context,
                                                   .thread_name = (uint32_t)thread->tid});
    thread->hint = walk->thread;
    const uint8_t *result = (const uint8_t *)walk + offsetof(struct heap_walk, message_kind);
    return code_table_name_walk(
        &reader->codes, process->names,
        (struct bytes){result, (size_t)((const uint8_t *)(walk + 1) - result)}, stack);
}

void heap_reader_deinit(struct heap_reader *reader)
{
    code_table_deinit(&reader->codes);
    free(reader->walk);
    free(reader->description);
}
