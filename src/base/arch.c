#include "base/arch.h"

#include "base/parse.h"

/* The first row of an architecture gives its name. */
static const struct {
    const char *prefix;
    enum arch arch;
} names[] = {
    {"x86_64", ARCH_X86_64},   {"i386", ARCH_I386}, {"i486", ARCH_I386},
    {"i586", ARCH_I386},       {"i686", ARCH_I386}, {"arm64", ARCH_ARM64},
    {"aarch64", ARCH_ARM64},   {"arm", ARCH_ARM},   {"ppc64", ARCH_PPC64},
    {"riscv64", ARCH_RISCV64},
};

enum arch arch_from_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (after_prefix(name, names[i].prefix))
            return names[i].arch;
    }
    return ARCH_UNKNOWN;
}

const char *arch_name(enum arch arch)
{
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (names[i].arch == arch)
            return names[i].prefix;
    }
    return "unknown";
}
