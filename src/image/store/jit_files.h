/* The files behind a JIT image, for archives. */
#pragma once

#include "image/image.h"
#include "image/mapped_file.h"

#define JIT_LEAF_SIZE 32

/* perf-PID.map or jit-PID.dump. */
void jit_leaf_name(int32_t pid, enum jit_format format, char leaf[JIT_LEAF_SIZE]);
/* False if there is none to trust, or the recording holds it already. */
bool jit_open_file(struct image *image, enum jit_format format, struct mapped_file *contents);
