#pragma once

#include "base/output.h"

/* Appends `plain` as a gzip stream, made for speed. Equal input gives equal output. */
void output_gzip(struct output *output, struct bytes plain);
