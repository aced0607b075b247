/* The architecture of a recording, which need not be the one that reads it. */
#pragma once

enum arch {
    ARCH_UNKNOWN,
    ARCH_X86_64,
    ARCH_I386,
    ARCH_ARM64,
    ARCH_ARM,
    ARCH_PPC64,
    ARCH_RISCV64,
};

#if defined(__x86_64__)
#define ARCH_NATIVE ARCH_X86_64
#elif defined(__aarch64__)
#define ARCH_NATIVE ARCH_ARM64
#else
#define ARCH_NATIVE ARCH_UNKNOWN
#endif

/* From what `uname -m` prints. */
enum arch arch_from_name(const char *name);
const char *arch_name(enum arch arch);
