/* Turns the names in symbol tables into those of the source. Each function gives a string for the
 * caller to free, or NULL if `name` is not of its kind or would be absurdly long. Safe across
 * threads. */
#pragma once

#include "base/common.h"

/* C++, Rust, D, OCaml and Java, as perf shows them. C++ has no parameters, and Rust no hashes. */
char *demangle(const char *name);
/* With what tells apart the functions that `demangle` gives one name: the parameters in C++, and
 * the hash of a Rust closure. A name that shows its parameters already stays as it is. */
char *demangle_fully(const char *name);
/* Ada's names are valid in C too, so only their file can tell that one is Ada's. */
char *demangle_ada(const char *name);
bool may_be_ada(const char *name);

char *demangle_java(const char *name);
char *demangle_ocaml(const char *name);
