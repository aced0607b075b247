/* $arg1, $arg2 and so on in a program, where the kernel has them only for its own functions. */
#pragma once

#include "base/output.h"
#include "probe/places.h"

/* Replaces each in a probe's arguments with the place that the C calling convention gives it. */
MUST_CHECK struct error *numbered_arguments_expand(const struct probe_target *target,
                                                   const struct probe_place *place, bool at_return,
                                                   struct output *arguments);
