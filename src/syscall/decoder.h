/* What the files that decode a call share. Private to this folder. */
#pragma once

#include "syscall/contents.h"
#include "syscall/decode.h"
#include "syscall/tables.h"

/* As much of a siginfo as any of its forms shows. */
#define SIGNAL_INFO_SIZE 32

/* A value that is `size` bytes wide. */
void write_value(enum arch arch, const struct syscall_argument *type, uint64_t value, size_t size,
                 struct output *output);
/* As a string, with C's letters for the ends of lines and for tabs. */
void write_data(struct bytes data, struct output *output);
void write_descriptor(int fd, struct piece path, struct output *output);
void write_hex(uint64_t value, struct output *output);

/* The bytes of each of the things that a pointer points at. */
size_t element_size(enum arch arch, const struct syscall_argument *pointer);
/* What an argument points at. False, with nothing written, if that was not copied. */
bool write_pointed(const struct syscall_event *event, const struct syscall_argument *pointer,
                   unsigned index, struct output *output);
/* From its field `first` on. It must have no pointers that were followed. */
void write_plain_structure(enum arch arch, enum structure_name name, size_t first,
                           const uint8_t *data, struct output *output);

/* The form of a siginfo of SIGNAL_INFO_SIZE bytes. */
enum structure_name signal_info_form(const uint8_t *info);

static inline size_t arch_word_size(enum arch arch)
{
    return syscall_arch_is_32_bit(arch) ? 4 : 8;
}
