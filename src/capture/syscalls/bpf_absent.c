/* Stands in for bpf_tracer.c in a build without the bpf feature. */
#include "capture/syscalls/syscall_tracer.h"

static struct error *open_tracer(UNUSED const struct syscall_tracer_setup *setup,
                                 UNUSED struct syscall_tracer **tracer)
{
    return error_create("this stint was built without BPF; build it with -Dbpf=enabled, which "
                        "needs clang, bpftool and libbpf");
}

const struct syscall_tracer_kind bpf_tracer_kind = {.open = open_tracer};
