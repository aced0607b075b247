/* The one way in which BPF programs get into the kernel. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

/* It must not move once begun. */
struct bpf_loader {
    struct bpf_object_open_opts options; /* to open the skeleton with */
    int types;                           /* the file that those name */
    char types_path[32];
};

/* Call it before a skeleton is opened. It tells an ordinary user at once, before libbpf reads
 * megabytes of types. */
MUST_CHECK struct error *bpf_loader_begin(struct bpf_loader *loader);
/* Due after bpf_loader_begin, whether or not that failed. */
void bpf_loader_deinit(struct bpf_loader *loader);
/* Loads an opened and configured skeleton, and attaches the programs whose sections name a place.
 * `needs` says what they need of the kernel. */
MUST_CHECK struct error *bpf_loader_load(const struct bpf_loader *loader,
                                         struct bpf_object_skeleton *skeleton, const char *needs);
/* How often the kernel did not run a program, because another was running on that CPU. */
uint64_t bpf_loader_skipped_runs(const struct bpf_program *program);
