/* A fuzz target is NAME_fuzz.c, which defines the function below, a line in targets.txt, and a few
 * small inputs in seeds/NAME/. `scripts/fuzz NAME` fuzzes it; the unit tests replay its seeds. */
#pragma once

#include <sys/mman.h>

#include "base/file.h"

/* Returns 0. A finding is a crash, a sanitizer's report or a failed FUZZ_REQUIRE. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : abort())

/* The input up to its first zero byte, as a string for the caller to free. */
static inline char *fuzz_string(const uint8_t *data, size_t size)
{
    return xstrndup(size ? (const char *)data : "", size);
}

/* The input as a file in memory, for the caller to close. Its path is /proc/self/fd/N. */
static inline int fuzz_file(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    FUZZ_REQUIRE(fd >= 0 && !write_fully(fd, data, size) && !lseek(fd, 0, SEEK_SET));
    return fd;
}
