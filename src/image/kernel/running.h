/* What the running kernel says of itself. */
#pragma once

#include "image/elf/elf_file.h"

/* This process's vDSO, else NULL. */
struct elf_file *running_vdso_open(void);

struct running_module {
    char name[80];    /* in brackets */
    uint64_t address; /* 0 if it is hidden from this user */
    uint64_t size;
};

typedef VECTOR(struct running_module) running_module_list;

/* Adds the modules that are loaded. */
void running_modules_list(running_module_list *modules);
