#include "capture/walks/joiner.h"

#include <asm/perf_regs.h>

#include "perfdata/encode.h"
#include "unwind/unwind.h"

/* Tasks that were not seen to exit are dropped past this many. */
#define MOST_TASKS 65536
#define USER_CODE_32 0x23
/* Where a page of the stack was not in memory. No code lies at this address. */
#define ABSENT_BYTE 0xa5
#define LARGEST_STACK ((size_t)4 << 20)

/* The words of pt_regs, by perf's number for each register. */
enum {
    WORD_CS = 17
};
static const uint8_t register_words[] = {
    [PERF_REG_X86_AX] = 10, [PERF_REG_X86_BX] = 5,  [PERF_REG_X86_CX] = 11, [PERF_REG_X86_DX] = 12,
    [PERF_REG_X86_SI] = 13, [PERF_REG_X86_DI] = 14, [PERF_REG_X86_BP] = 4,  [PERF_REG_X86_SP] = 19,
    [PERF_REG_X86_IP] = 16, [PERF_REG_X86_R8] = 9,  [PERF_REG_X86_R9] = 8,  [PERF_REG_X86_R10] = 7,
    [PERF_REG_X86_R11] = 6, [PERF_REG_X86_R12] = 3, [PERF_REG_X86_R13] = 2, [PERF_REG_X86_R14] = 1,
    [PERF_REG_X86_R15] = 0,
};

struct walked_task {
    uint64_t key;
    /* Its latest walk, as the user part of a call chain. */
    VECTOR(uint64_t) words;
    enum stack_fault fault;
    uint64_t user_ip, user_sp;
    bool has_walk;
    bool is_member; /* else the kernel only lent us the event, as old ones do with wake-ups */
    struct output waiting;
    struct copied_stack *base; /* for its next copy, while it runs code that is not known */
};

/* What has come from one desk, for its next chain. */
struct desk_copy {
    VECTOR(uint8_t) bytes;
    uint32_t pages;
    struct language_stack heap;
    bool is_heap_named;
    VECTOR(uint32_t) places;
};

uint64_t joiner_registers(void)
{
    return 1u << PERF_REG_X86_SP | 1u << PERF_REG_X86_IP;
}

/* A task outside our pid namespace, or past its exit, has no id, but is alone on its CPU. */
static struct walked_task *task_of(struct joiner *joiner, const struct sample *sample)
{
    uint64_t key = sample->tid > 0 ? (uint64_t)sample->tid : UINT64_C(1) << 32 | sample->cpu;
    return table_get(&joiner->tasks, &key);
}

static void hand_on(struct joiner *joiner, const struct sample *sample,
                    const struct walked_task *walk, enum stack_fault fault)
{
    struct output *made = &joiner->made;
    struct record record = sample->record;
    const uint8_t *before = record.data + RECORD_HEADER_SIZE,
                  *after = sample->chain.data + 8 * sample->chain.count;
    struct bytes registers = sample_has(sample, PERF_SAMPLE_REGS_USER)
                                 ? sample->user_dump
                                 : (struct bytes){record.data + record.size, 0};
    size_t room = (RECORD_LARGEST - record.size) / 8, words = walk ? walk->words.count : 0;
    if (words > room) {
        words = 0;
        fault = STACK_TOO_DEEP;
    }
    made->size = 0;
    size_t start = record_begin(made, record.type, misc_with_fault(record.misc, fault));
    output_bytes(made, before, (size_t)(sample->chain.data - 8 - before));
    output_u64(made, sample->chain.count + words);
    output_bytes(made, sample->chain.data, 8 * sample->chain.count);
    if (words)
        output_bytes(made, walk->words.items, 8 * words);
    output_bytes(made, after, (size_t)(registers.data - after));
    output_bytes(made, registers.data + registers.size,
                 (size_t)(record.data + record.size - registers.data) - registers.size);
    record_end(made, start);
    joiner->take(joiner->context, record_at((const uint8_t *)made->data, false));
}

static bool entered_kernel_alike(const struct sample *sample, const struct walked_task *task)
{
    return !task->words.count || (sample->user_registers.count == 2 &&
                                  words_at(sample->user_registers, 0, false) == task->user_sp &&
                                  words_at(sample->user_registers, 1, false) == task->user_ip);
}

/* Hands on the task's waiting samples from before `time`, with its latest walk if `has_walk`. */
static void release(struct joiner *joiner, struct walked_task *task, uint64_t time, bool has_walk)
{
    struct output *waiting = &task->waiting;
    size_t at = 0;
    while (at < waiting->size) {
        struct record record = record_at((const uint8_t *)waiting->data + at, false);
        struct sample sample;
        sample_decode(&sample, event_table_identify(joiner->events, record), record);
        if (sample.time >= time)
            break;
        if (has_walk && entered_kernel_alike(&sample, task))
            hand_on(joiner, &sample, task, task->fault);
        else
            hand_on(joiner, &sample, NULL, task->is_member ? STACK_WALK_LOST : STACK_WHOLE);
        joiner->waiting--;
        at += record.size;
    }
    waiting->size -= at;
    if (waiting->size)
        memmove(waiting->data, waiting->data + at, waiting->size);
}

void joiner_take_sample(struct joiner *joiner, const struct sample *sample, enum walk_place place)
{
    struct walked_task *task = task_of(joiner, sample);
    if (place == WALK_BEFORE_SAMPLE) {
        hand_on(joiner, sample, task->has_walk ? task : NULL,
                task->has_walk ? task->fault : STACK_WALK_LOST);
        return;
    }
    task->waiting.fd = -1;
    output_bytes(&task->waiting, sample->record.data, sample->record.size);
    joiner->waiting++;
}

static struct desk_copy *desk_for(struct joiner *joiner, uint16_t number)
{
    vector_extend(&joiner->desks, (size_t)number + 1);
    return &joiner->desks.items[number];
}

static void take_page(struct joiner *joiner, uint32_t cpu, struct cursor message)
{
    struct page_head head;
    const uint8_t *start = cursor_take(&message, sizeof head);
    if (!start)
        return;
    memcpy(&head, start, sizeof head);
    __atomic_fetch_add(&joiner->counts[cpu].drained, head.size, __ATOMIC_RELAXED);
    struct desk_copy *desk = desk_for(joiner, head.desk);
    if (head.is_first)
        desk->bytes.count = desk->pages = 0;
    const uint8_t *bytes = cursor_take(&message, head.size);
    if (!bytes || head.offset < desk->bytes.count || head.offset > LARGEST_STACK)
        return;
    vector_reserve(&desk->bytes, head.offset + head.size);
    memset(desk->bytes.items + desk->bytes.count, ABSENT_BYTE, head.offset - desk->bytes.count);
    memcpy(desk->bytes.items + head.offset, bytes, head.size);
    desk->bytes.count = head.offset + head.size;
    desk->pages++;
}

/* Both kinds of message have their desk in the same place. */
static struct desk_copy *sender_of(struct joiner *joiner, struct bytes message)
{
    return desk_for(joiner, load_u16(message.data + offsetof(struct frame_places, desk), false));
}

static void take_heap_frames(struct joiner *joiner, struct bytes message)
{
    struct desk_copy *desk = sender_of(joiner, message);
    desk->is_heap_named = code_table_name_walk(&joiner->codes, joiner->names, message, &desk->heap);
}

static void take_places(struct joiner *joiner, struct bytes message)
{
    struct desk_copy *desk = sender_of(joiner, message);
    desk->places.count = message.size / sizeof *desk->places.items - 1;
    vector_reserve(&desk->places, desk->places.count + 1);
    memcpy(desk->places.items, message.data + offsetof(struct frame_places, offsets),
           desk->places.count * sizeof *desk->places.items);
}

/* For a chain that the kernel finished. Without places, it has only its first frame. */
static void join_heap_frames(struct joiner *joiner, const struct desk_copy *desk,
                             struct walked_task *task)
{
    joiner->native.count = 0;
    for (size_t i = 0; i + 1 < task->words.count; i++) {
        uint32_t offset = i && i < desk->places.count ? desk->places.items[i] : 0;
        vector_push(&joiner->native,
                    (struct placed_frame){task->words.items[i + 1],
                                          task->user_sp + (uint64_t)(int32_t)offset});
    }
    language_stack_join(&desk->heap, &joiner->native, !task->fault, &joiner->joined);
    task->words.count = 1;
    vector_for_each (frame, &joiner->joined)
        vector_push(&task->words, frame->address);
    task->fault = desk->heap.is_cut ? STACK_TOO_DEEP : task->fault;
}

static void take_registers(struct copied_stack *copy, const struct copy_tail *tail)
{
    copy->arch = (uint16_t)tail->registers[WORD_CS] == USER_CODE_32 ? ARCH_I386 : ARCH_X86_64;
    copy->register_mask = tail->is_partial ? joiner_registers() | 1u << PERF_REG_X86_BP
                                           : unwind_needed_registers(copy->arch);
    size_t count = 0;
    for (uint64_t left = copy->register_mask; left; left &= left - 1)
        copy->registers[count++] = tail->registers[register_words[__builtin_ctzll(left)]];
}

/* False if it has to be dropped. */
static bool take_copy(struct joiner *joiner, struct walked_task *task, uint64_t time,
                      const struct chain_head *head, struct cursor message, uint64_t *number)
{
    struct copy_tail tail;
    const uint8_t *start = cursor_take(&message, sizeof tail);
    if (!start)
        return false;
    memcpy(&tail, start, sizeof tail);
    struct desk_copy *desk = desk_for(joiner, head->desk);
    if ((tail.pages && (tail.pages != desk->pages || tail.size != desk->bytes.count)) ||
        exchange_is_behind(joiner->exchange))
        return false;
    struct bytes bytes = {desk->bytes.items, tail.size};
    struct copied_stack *copy = copied_stack_create(
        bytes, tail.registers[register_words[PERF_REG_X86_SP]] + bytes.size, task->base);
    copy->time = time;
    copy->epoch = tail.epoch;
    copy->is_in_call = tail.is_in_call;
    copy->language = head->has_heap_frames ? language_stack_move(&desk->heap) : NULL;
    take_registers(copy, &tail);
    copied_stack_release(task->base);
    task->base = copied_stack_hold_base(copy);
    *number = exchange_add_copy(joiner->exchange, copy);
    return true;
}

static void take_chain(struct joiner *joiner, const struct sample *sample, struct cursor message)
{
    static const enum stack_fault faults[] = {
        [CHAIN_WHOLE] = STACK_WHOLE,       [CHAIN_TOO_DEEP] = STACK_TOO_DEEP,
        [CHAIN_COPIED] = STACK_WHOLE,      [CHAIN_NO_ROOM] = STACK_NO_ROOM,
        [CHAIN_NO_DESK] = STACK_WALK_LOST,
    };
    struct chain_head head;
    const uint8_t *start = cursor_take(&message, sizeof head);
    if (!start)
        return;
    memcpy(&head, start, sizeof head);
    const uint8_t *frames = cursor_take_array(&message, head.count, 8);
    if (!frames || head.end >= ARRAY_SIZE(faults))
        return;
    struct walked_task *task = task_of(joiner, sample);
    task->has_walk = task->is_member = true;
    task->user_ip = head.user_ip;
    task->user_sp = head.user_sp;
    task->fault = faults[head.end];
    vector_reserve(&task->words, (size_t)head.count + 3);
    uint64_t *words = task->words.items;
    size_t count = 1 + head.count;
    words[0] = PERF_CONTEXT_USER;
    memcpy(words + 1, frames, 8 * (size_t)head.count);
    if (head.end == CHAIN_COPIED &&
        take_copy(joiner, task, sample->time, &head, message, &words[count + 1])) {
        words[count] = CONTEXT_STACK_COPY;
        count += 2;
    } else if (head.end == CHAIN_COPIED) {
        task->fault = STACK_NO_ROOM;
    }
    if (head.end == CHAIN_WHOLE)
        copied_stack_release(TAKE(task->base));
    if (task->fault && count == 1)
        words[count++] = head.user_ip;
    task->words.count = count > 1 ? count : 0;
    const struct desk_copy *desk = desk_for(joiner, head.desk);
    if (head.has_heap_frames && !desk->is_heap_named)
        task->fault = task->fault ?: STACK_RUNTIME;
    else if (head.has_heap_frames && task->words.count && desk->heap.frames.count)
        join_heap_frames(joiner, desk, task);
    if (task->waiting.size)
        release(joiner, task, UINT64_MAX, true);
}

void joiner_take_message(struct joiner *joiner, const struct sample *carrier)
{
    struct cursor message = cursor_make(carrier->raw.data, carrier->raw.size, false);
    switch (carrier->raw.data[0]) {
    case MESSAGE_PAGE:
        take_page(joiner, carrier->cpu, message);
        break;
    case MESSAGE_CODE:
        code_table_add(&joiner->codes, carrier->raw);
        break;
    case MESSAGE_HEAP_FRAMES:
        take_heap_frames(joiner, carrier->raw);
        break;
    case MESSAGE_PLACES:
        take_places(joiner, carrier->raw);
        break;
    default:
        take_chain(joiner, carrier, message);
    }
}

static void walked_task_deinit(struct walked_task *task)
{
    vector_deinit(&task->words);
    output_deinit(&task->waiting);
    copied_stack_release(task->base);
}

static void forget(struct joiner *joiner, struct walked_task *task)
{
    release(joiner, task, UINT64_MAX, false);
    walked_task_deinit(task);
    table_remove(&joiner->tasks, &(uint64_t){task->key});
}

void joiner_give_up(struct joiner *joiner, uint64_t time)
{
    for (size_t i = 0; joiner->waiting && i < joiner->tasks.count; i++)
        release(joiner, &joiner->tasks.items[i], time, false);
    while (joiner->tasks.count > MOST_TASKS && !joiner->waiting)
        forget(joiner, joiner->tasks.items);
}

void joiner_note_loss(struct joiner *joiner)
{
    joiner_give_up(joiner, UINT64_MAX);
    vector_for_each (task, &joiner->tasks)
        task->has_walk = false;
}

void joiner_forget_task(struct joiner *joiner, int32_t tid)
{
    struct walked_task *task = table_find(&joiner->tasks, &(uint64_t){(uint32_t)tid});
    if (task)
        forget(joiner, task);
}

void joiner_deinit(struct joiner *joiner)
{
    vector_for_each (task, &joiner->tasks)
        walked_task_deinit(task);
    vector_for_each (desk, &joiner->desks) {
        vector_deinit(&desk->bytes);
        vector_deinit(&desk->places);
        language_stack_deinit(&desk->heap);
    }
    code_table_deinit(&joiner->codes);
    vector_deinit(&joiner->native);
    vector_deinit(&joiner->joined);
    table_deinit(&joiner->tasks);
    vector_deinit(&joiner->desks);
    output_deinit(&joiner->made);
}
