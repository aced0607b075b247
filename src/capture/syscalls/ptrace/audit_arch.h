/* The architectures whose calls this machine's programs can make, as ptrace and seccomp name them.
 */
#pragma once

#include <linux/audit.h>

#include "base/arch.h"

#if defined(__x86_64__)
#define AUDIT_ARCH_NATIVE AUDIT_ARCH_X86_64
#define AUDIT_ARCH_COMPAT AUDIT_ARCH_I386
#elif defined(__aarch64__)
#define AUDIT_ARCH_NATIVE AUDIT_ARCH_AARCH64
#define AUDIT_ARCH_COMPAT AUDIT_ARCH_ARM
#else
#define AUDIT_ARCH_NATIVE 0
#define AUDIT_ARCH_COMPAT 0
#endif
