/* The one way in which BPF programs get into the kernel. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

/* Call it before a skeleton is opened. It tells an ordinary user at once, before libbpf reads
 * megabytes of types. */
MUST_CHECK struct error *bpf_loader_begin(void);
/* Loads an opened and configured skeleton, and attaches the programs whose sections name a place.
 * `needs` says what they need of the kernel. */
MUST_CHECK struct error *bpf_loader_load(struct bpf_object_skeleton *skeleton, const char *needs);
/* How often the kernel did not run a program, because another was running on that CPU. */
uint64_t bpf_loader_skipped_runs(const struct bpf_program *program);
