/* The shape of the tables that generate.py writes. Private to this folder. */
#pragma once

#include "syscall/constant_sets.h"
#include "syscall/syscall.h"

#define ARCH_BIT(arch) (1u << (arch))
#define EVERY_ARCH 0xffu

struct number_row {
    uint32_t number;
    uint32_t call; /* an index into syscall_calls */
};

struct number_table {
    const struct number_row *rows;
    size_t count;
};

struct errno_row {
    uint16_t number, arches;
    const char *name, *text;
};

/* Applies to a value whose bits under `mask` equal `value`. */
struct constant {
    uint32_t value, mask;
    uint8_t arches;
    char name[35];
};

struct constant_table {
    const struct constant *rows;
    size_t count;
};

struct structure {
    const struct syscall_argument *fields;
    uint16_t count, size;
};

extern const struct structure syscall_structures[ARCH_RISCV64 + 1][STRUCTURE_COUNT];
extern const struct syscall syscall_calls[];
extern const struct number_table syscall_numbers[ARCH_RISCV64 + 1];
extern const struct errno_row syscall_errnos[];
extern const size_t syscall_errno_count;
extern const struct constant_table syscall_constants[];
