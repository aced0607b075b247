/* Stands in for walk_sampler.c in a build without the bpf feature, or for another processor. */
#include "capture/walks/walk_sampler.h"

struct error *walk_sampler_check(void)
{
    return error_create("this stint was built without BPF, or not for x86-64");
}

struct error *walk_sampler_rehearse(UNUSED const struct sampler_setup *setup)
{
    return walk_sampler_check();
}

static struct error *open_sampler(UNUSED const struct sampler_setup *setup, UNUSED void **sampler)
{
    return walk_sampler_check();
}

const struct sampler_kind walk_sampler_kind = {.open = open_sampler};
