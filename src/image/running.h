/* What the running kernel says of itself. */
#pragma once

#include "image/elf_file.h"

#define RUNNING_KALLSYMS "/proc/kallsyms"

/* This process's vDSO, else NULL. */
struct elf_file *running_vdso_open(void);
