/* Copies what a call's arguments point at, by its plan. BPF programs and stint itself both compile
 * this, so that every way of tracing copies the same. Whoever includes it defines:
 *
 *   COPY_STEP         what comes before a function that the verifier should check on its own
 *   read_bytes        (copy, buffer, size, address): whether it read them all
 *   read_string       (copy, buffer, size, address): the size with the terminator, or below 1
 *   payload_limit     (copy): how many bytes of data to copy
 *   add_descriptor    (copy, fd): adds the piece that says what it refers to
 *
 * Each place is read back from the copy and checked again, so that the verifier sees few distinct
 * states and loading stays quick. It also demands the checks for NULL. Numbers of 32 bits are read
 * into wider ones, because every machine that we capture on is little-endian. */
#pragma once

#include <stdbool.h>

#include "syscall/copy.h"

#define COPY_INLINE static inline __attribute__((always_inline))
#define CHUNK_BYTES (COPY_LONGEST_STRING + 1)
#define LAST_CHUNK_START (COPY_ROOM - CHUNK_BYTES - 1)
#define MOST_WORD_STEPS 512
#define OPERATION_MASK 0x7f
/* In words: the size of a msghdr, and the places of its fields. */
#define MESSAGE_WORDS 7
#define MESSAGE_NAME_LENGTH 1
#define MESSAGE_VECTORS 2
#define MESSAGE_VECTOR_COUNT 3

COPY_INLINE bool read_bytes(struct call_copy *copy, void *buffer, __u64 size, __u64 address);
COPY_INLINE long read_string(struct call_copy *copy, void *buffer, __u64 size, __u64 address);
COPY_INLINE __u64 payload_limit(struct call_copy *copy);
COPY_STEP int add_descriptor(struct call_copy *copy, __u32 fd);

COPY_INLINE __u64 reload(const __u32 *value)
{
    return *(const volatile __u32 *)value;
}

/* Keeps the compiler from using an unchecked twin of the result. */
COPY_INLINE __u64 at_most(__u64 value, __u64 most)
{
    __asm__ volatile("" : "+r"(value));
    if (value > most)
        value = most;
    __asm__ volatile("" : "+r"(value));
    return value;
}

COPY_INLINE __u64 word_size(const struct call_copy *copy)
{
    return copy->compat ? 4 : 8;
}

/* Of the msg_len of one element, in an array of mmsghdr. */
COPY_INLINE __u64 message_length_offset(__u64 index, __u64 word)
{
    return (index * (MESSAGE_WORDS + 1) + MESSAGE_WORDS) * word;
}

COPY_INLINE __u64 argument_at(const struct call_copy *copy, __u64 index)
{
    return index == COPY_RESULT ? (__u64)copy->result
                                : copy->arguments[at_most(index, COPY_ARGUMENTS - 1)];
}

COPY_INLINE void note_miss(struct call_copy *copy)
{
    copy->missed |= 1 << copy->argument;
}

/* Where the next chunk goes, or NULL if there is no room for one. */
COPY_INLINE __u8 *next_chunk(struct call_copy *copy)
{
    __u64 at = reload(&copy->used);
    return at > LAST_CHUNK_START ? (__u8 *)0 : copy->pieces + at;
}

COPY_INLINE bool begin_piece(struct call_copy *copy)
{
    __u64 start = reload(&copy->used);
    if (start > LAST_CHUNK_START - sizeof(struct piece_head))
        return false;
    copy->piece_start = (__u32)start;
    copy->used = (__u32)(start + sizeof(struct piece_head));
    return true;
}

COPY_INLINE __u64 piece_size(struct call_copy *copy)
{
    return reload(&copy->used) - copy->piece_start - sizeof(struct piece_head);
}

COPY_INLINE void drop_piece(struct call_copy *copy)
{
    copy->used = copy->piece_start;
    note_miss(copy);
}

COPY_INLINE void end_piece(struct call_copy *copy, __u8 kind, bool is_cut)
{
    struct piece_head head;
    __builtin_memset(&head, 0, sizeof head);
    head.address = copy->is_inner ? copy->address : 0;
    head.size = (__u16)piece_size(copy);
    head.kind = kind;
    head.argument = (copy->is_inner ? COPY_INNER : copy->argument) & 7;
    head.is_late = copy->is_late & 1;
    head.is_cut = is_cut;
    __builtin_memcpy(copy->pieces + at_most(reload(&copy->piece_start), LAST_CHUNK_START), &head,
                     sizeof head);
}

/* Copies `size` bytes, or the first `most`. */
COPY_STEP int add_bytes(struct call_copy *copy, __u64 address, __u64 size, __u64 most)
{
    if (!copy || !address || !begin_piece(copy))
        return 0;
    __u64 wanted = at_most(size, most);
    for (int i = 0; i < COPY_LONGEST_PAYLOAD / CHUNK_BYTES && piece_size(copy) < wanted; i++) {
        __u64 done = piece_size(copy), part = at_most(wanted - done, CHUNK_BYTES);
        __u8 *chunk = next_chunk(copy);
        if (!chunk)
            break;
        if (!read_bytes(copy, chunk, part, address + done)) {
            drop_piece(copy);
            return 0;
        }
        copy->used += (__u32)part;
    }
    copy->address = (__u32)address;
    end_piece(copy, PIECE_BYTES, piece_size(copy) < size);
    copy->is_inner = true;
    return 1;
}

/* `size` is what read_string gave for a chunk and one byte more. */
COPY_INLINE void end_string(struct call_copy *copy, long size)
{
    if (size < 1) {
        drop_piece(copy);
        return;
    }
    copy->used += (__u32)at_most((__u64)size - 1, COPY_LONGEST_STRING);
    end_piece(copy, PIECE_TEXT, size > CHUNK_BYTES);
}

COPY_INLINE void add_string(struct call_copy *copy, __u64 address)
{
    __u8 *chunk = begin_piece(copy) ? next_chunk(copy) : (__u8 *)0;
    if (chunk)
        end_string(copy, read_string(copy, chunk, CHUNK_BYTES + 1, address));
}

/* Adds a word or a chunk of one, and says whether to go on. After the last, `next_word` is 0. */
COPY_STEP int add_word(struct call_copy *copy)
{
    if (!copy)
        return false;
    __u64 word = 0;
    if (!read_bytes(copy, &word, word_size(copy), copy->next_word))
        note_miss(copy);
    if (!word) {
        copy->next_word = 0;
        return false;
    }
    __u8 *chunk = next_chunk(copy);
    if (!chunk || piece_size(copy) >= COPY_LONGEST_WORDS)
        return false;
    long size = read_string(copy, chunk, CHUNK_BYTES + 1, word + copy->word_offset);
    if (size < 1) {
        note_miss(copy);
        return false;
    }
    bool goes_on = size > CHUNK_BYTES;
    copy->used += (__u32)size - goes_on;
    copy->word_offset = goes_on ? copy->word_offset + CHUNK_BYTES : 0;
    copy->next_word += goes_on ? 0 : word_size(copy);
    return true;
}

COPY_STEP int add_words(struct call_copy *copy, __u64 address)
{
    if (!copy || !begin_piece(copy))
        return 0;
    copy->next_word = address;
    copy->word_offset = 0;
    for (int step = 0; step < MOST_WORD_STEPS && add_word(copy); step++)
        continue;
    if (copy->missed >> copy->argument & 1)
        drop_piece(copy);
    else
        end_piece(copy, PIECE_WORDS, copy->next_word);
    return 0;
}

/* Adds the payload of one iovec, and says whether more is wanted. `left` is how many bytes the call
 * has put in this one and those after it. */
COPY_STEP int add_vector(struct call_copy *copy, __u64 address, __u64 *left)
{
    if (!copy || !left || !copy->payload_left || !*left)
        return false;
    __u64 word = word_size(copy), fields[2] = {0, 0};
    if (!read_bytes(copy, &fields[0], word, address) ||
        !read_bytes(copy, &fields[1], word, address + word))
        return false;
    __u64 size = at_most(fields[1], *left);
    add_bytes(copy, fields[0], size, copy->payload_left);
    copy->payload_left -= at_most(size, copy->payload_left);
    *left -= size;
    return true;
}

/* `filled` is how many bytes a call that fills them has put there. */
COPY_STEP int add_vectors(struct call_copy *copy, __u64 address, __u64 count, __u64 filled)
{
    if (!copy)
        return 0;
    __u64 size = 2 * word_size(copy);
    __u64 left = !copy->is_filled ? ~0ULL : copy->is_late ? filled : 0;
    if (!add_bytes(copy, address, (__u32)count * size, COPY_MOST_ELEMENTS * size))
        return 0;
    copy->payload_left = payload_limit(copy);
    for (__u64 i = 0; i < COPY_MOST_ELEMENTS && i < count; i++) {
        if (!add_vector(copy, address + i * size, &left))
            break;
    }
    return 0;
}

/* Adds what a msghdr points at. One that has a length after it is an mmsghdr. */
COPY_STEP int add_message(struct call_copy *copy, __u64 address, bool has_length)
{
    if (!copy)
        return 0;
    __u64 word = word_size(copy), fields[MESSAGE_VECTOR_COUNT + 1] = {0};
    for (__u64 i = 0; i <= MESSAGE_VECTOR_COUNT; i++)
        read_bytes(copy, &fields[i], word, address + i * word);
    __u64 filled = (__u64)copy->result;
    if (has_length) {
        filled = 0;
        read_bytes(copy, &filled, sizeof(__u32), address + message_length_offset(0, word));
    }
    if (copy->is_late || !copy->is_filled)
        add_bytes(copy, fields[0], (__u32)fields[MESSAGE_NAME_LENGTH], COPY_LONGEST_SOCKADDR);
    return add_vectors(copy, fields[MESSAGE_VECTORS], fields[MESSAGE_VECTOR_COUNT], filled);
}

COPY_INLINE __u64 count_elements(struct call_copy *copy, const struct copy_rule *rule)
{
    __u64 count = rule->source == COUNT_ONE ? 1 : argument_at(copy, rule->index);
    if (rule->source == COUNT_POINTED) {
        __u32 pointed = 0;
        read_bytes(copy, &pointed, sizeof pointed, count);
        count = pointed;
    }
    if (rule->source != COUNT_OF_BYTES)
        count = (__u32)count;
    if (rule->source == COUNT_OF_BITS)
        count = (count + 7) / 8;
    return rule->by_result ? at_most(count, (__u64)copy->result) : count;
}

COPY_STEP int add_array(struct call_copy *copy, const struct copy_rule *rule, __u64 address)
{
    if (!copy || !rule)
        return 0;
    __u64 count = count_elements(copy, rule), size = rule->size;
    if (rule->kind == COPY_VECTORS)
        return add_vectors(copy, address, count, (__u64)copy->result);
    if (!add_bytes(copy, address, count * size, rule->most * size))
        return 0;
    for (__u64 i = 0; rule->kind == COPY_POLLS && i < COPY_MOST_POLLED && i < count; i++) {
        if (read_bytes(copy, &copy->address, sizeof copy->address, address + i * size))
            add_descriptor(copy, copy->address);
    }
    for (__u64 i = 0; rule->kind == COPY_MESSAGES && i < COPY_MOST_MESSAGES && i < count; i++)
        add_message(copy, address + i * size, rule->source != COUNT_ONE);
    return 0;
}

COPY_INLINE __u8 side_now(const struct call_copy *copy)
{
    if (!copy->exited)
        return SIDE_ENTRY;
    return copy->result >= 0                       ? SIDE_SUCCESS
           : syscall_was_interrupted(copy->result) ? SIDE_INTERRUPTION
                                                   : 0;
}

/* An input that could not be read at the entry is tried again at the exit, by when the call itself
 * has brought its pages in. */
COPY_STEP int copy_argument(struct call_copy *copy, const struct copy_rule *rule, __u32 index)
{
    if (!copy || !rule)
        return 0;
    __u64 operation = copy->arguments[1] & OPERATION_MASK, value = argument_at(copy, index);
    bool is_due = rule->sides & side_now(copy);
    bool is_owed = copy->missed >> index & 1 && rule->sides & SIDE_ENTRY;
    if (rule->operations && (operation > 15 || !(rule->operations >> operation & 1)))
        return 0;
    copy->argument = (__u8)index;
    copy->is_inner = false;
    /* A connection may be under way although its call has failed. */
    is_due |= rule->kind == COPY_DESCRIPTOR && rule->sides == (SIDE_ENTRY | SIDE_SUCCESS);
    copy->is_late = copy->exited && is_due;
    copy->is_filled = rule->sides & SIDE_SUCCESS;
    copy->missed &= (__u8) ~(1 << index);
    if (rule->kind == COPY_DESCRIPTOR)
        return is_due ? add_descriptor(copy, (__u32)value) : 0;
    if (!value || !(is_due || is_owed))
        return 0;
    __u32 start = copy->used;
    if (rule->kind == COPY_STRING)
        add_string(copy, value);
    else if (rule->kind == COPY_WORDS)
        add_words(copy, value);
    else
        add_array(copy, rule, value);
    if (!copy->exited && copy->missed >> index & 1)
        copy->used = start;
    return 0;
}

/* Adds the pieces of the entry or, once the call has `exited`, those of the exit. */
COPY_STEP int copy_call(struct call_copy *copy, const struct call_plan *plan)
{
    /* After an exec the arguments point into another program. */
    if (!copy || !plan || (plan->is_exec && copy->exited && !copy->result))
        return 0;
    for (__u32 i = 0; i <= COPY_RESULT; i++) {
        if (plan->rules[i].kind)
            copy_argument(copy, &plan->rules[i], i);
    }
    return 0;
}
