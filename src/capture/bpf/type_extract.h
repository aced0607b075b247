/* The few of the kernel's types that a BPF object refers to. To fit an object to the running
 * kernel, libbpf searches all the types that it is given, once for each type that the object uses.
 * Over the whole kernel that takes 3 ms each time. */
#pragma once

#include <bpf/btf.h>

#include "base/error.h"

/* Writes them to `fd` as BTF: those that have a name in `own`, and what lies inside them. */
MUST_CHECK struct error *type_extract_write(const struct btf *own, int fd);
