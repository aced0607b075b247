/* ELF files that have no path to open them by, from the process that has loaded them. Each result
 * is NULL if there is none, or if this user may not look. The process is not trusted. */
#pragma once

#include <sys/types.h>

#include "image/elf/elf_file.h"

/* The file that is mapped at `address`: all of it if the process has it open, as it may a memfd.
 * Otherwise only its headers, exported symbols and unwind tables are read, from memory. */
struct elf_file *loaded_file_read(pid_t pid, uint64_t address);
struct elf_file *loaded_vdso_read(pid_t pid, uint64_t address, uint64_t size);
