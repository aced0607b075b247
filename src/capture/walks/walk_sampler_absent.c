/* Stands in for walk_sampler.c in a build without the bpf feature, or for another processor. */
#include "capture/sample/sampler.h"

static struct error *open_sampler(UNUSED const struct sampler_setup *setup, UNUSED void **sampler)
{
    return error_create("this stint was built without BPF, or not for x86-64");
}

const struct sampler_kind walk_sampler_kind = {.open = open_sampler};
