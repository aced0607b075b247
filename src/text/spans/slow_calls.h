/* The table of `spans --wall`. */
#pragma once

#include "analysis/narrow/slow_calls.h"
#include "base/json.h"

/* Both leave out the rows below `least_percent` of each set. */
void slow_calls_print(struct output *output, const struct slow_calls *calls, double least_percent,
                      bool quiet);
void slow_calls_json(struct json *json, const struct slow_calls *calls, double least_percent);
