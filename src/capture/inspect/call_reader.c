#include "capture/inspect/call_reader.h"

#include "capture/inspect/descriptor_probe.h"
#include "capture/inspect/thread_probe.h"
#include "syscall/copy_plan.h"

#define COPY_STEP static
#include "syscall/copy_steps.h"

#define SMALLEST_PAGE 4096

struct reader {
    struct call_copy copy; /* first, so that the steps can find the rest */
    pid_t tid;
    uint16_t payload;
};

COPY_INLINE bool read_bytes(struct call_copy *copy, void *buffer, __u64 size, __u64 address)
{
    return thread_read_memory(((struct reader *)copy)->tid, address, buffer, size) == size;
}

COPY_INLINE long read_string(struct call_copy *copy, void *buffer, __u64 size, __u64 address)
{
    /* Reading the next page would bring it in, so that waits until the string leads there. */
    pid_t tid = ((struct reader *)copy)->tid;
    size_t got = thread_read_memory(tid, address, buffer,
                                    MIN(size, SMALLEST_PAGE - address % SMALLEST_PAGE));
    if (got < size && !memchr(buffer, '\0', got))
        got = thread_read_memory(tid, address, buffer, size);
    size_t length = strnlen(buffer, got);
    return length < got ? (long)length + 1 : got == size ? (long)size : -1;
}

COPY_INLINE __u64 payload_limit(struct call_copy *copy)
{
    return ((struct reader *)copy)->payload;
}

COPY_STEP int add_descriptor(struct call_copy *copy, __u32 fd)
{
    AUTO_FREE char *name = descriptor_name(((struct reader *)copy)->tid, (int)fd);
    __u8 *chunk = name && begin_piece(copy) ? next_chunk(copy) : NULL;
    if (!chunk)
        return 0;
    /* Of a long path, the end says most. */
    size_t length = strlen(name), kept = MIN(length, COPY_LONGEST_STRING);
    memcpy(chunk, name + length - kept, kept);
    copy->used += (__u32)kept;
    end_piece(copy, PIECE_TEXT, kept < length);
    return 0;
}

void thread_read_contents(pid_t tid, struct syscall_event *event, struct event_contents *contents)
{
    struct call_plan plan = copy_plan(
        event->arch, event->number,
        &(struct copy_options){.descriptors = true, .memory = true, .payload = contents->payload});
    struct reader reader = {
        .copy = {.result = event->result,
                 .compat = syscall_arch_is_32_bit(event->arch),
                 .exited = event->exited},
        .tid = tid,
        .payload = contents->payload,
    };
    memcpy(reader.copy.arguments, event->arguments, sizeof event->arguments);
    copy_call(&reader.copy, &plan);
    contents->pieces.fd = -1;
    contents->pieces.size = event->contents.size;
    output_bytes(&contents->pieces, reader.copy.pieces, reader.copy.used);
    event->contents = output_contents(&contents->pieces);
}

void event_contents_deinit(struct event_contents *contents)
{
    output_deinit(&contents->pieces);
}

uint64_t thread_read_moved_bytes(pid_t tid, const struct syscall_event *event, enum moves moves)
{
    uint64_t word = syscall_arch_is_32_bit(event->arch) ? 4 : 8;
    uint64_t bytes = moves == MOVES_BYTES ? (uint64_t)event->result : 0;
    for (uint64_t i = 0; moves == MOVES_MESSAGES && i < (uint64_t)event->result; i++) {
        uint32_t length = 0;
        thread_read_memory(tid, event->arguments[1] + message_length_offset(i, word), &length,
                           sizeof length);
        bytes += length;
    }
    return bytes;
}
