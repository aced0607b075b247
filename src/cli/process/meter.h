/* A line on stderr that says how far a long read has come. */
#pragma once

#include "pipeline/stacks/catalog.h"

/* Makes `progress` report to a new meter, for the caller to free. NULL, and no change, unless
 * stderr is a terminal. */
struct meter *meter_attach(struct progress *progress);
/* Accepts NULL. The next report draws it again. */
void meter_erase(struct meter *meter);
