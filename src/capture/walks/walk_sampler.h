/* What `doctor` and a dry run ask about the sampler that walks stacks in the kernel. Both load its
 * programs and drop them unattached. */
#pragma once

#include "capture/sample/sampler.h"

/* Edits the specs as its `open` would. An error says why stacks would be copied instead. */
struct error *walk_sampler_rehearse(const struct sampler_setup *setup);
/* The same error, for a profile with -g. */
struct error *walk_sampler_check(void);
