/* C++ and Rust names as perf shows them: without parameters or hashes. Safe across threads. */
#pragma once

/* For the caller to free; NULL if `name` is not mangled, or would be absurdly long. */
char *demangle(const char *name);
