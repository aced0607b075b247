/* Takes apart a C++ name that another tool has demangled in full, as in
 * `void put<int>(int) const [clone .cold]`. */
#pragma once

#include "base/common.h"

/* Offsets in that text. */
struct signature {
    size_t name;       /* after any return type */
    size_t parameters; /* up to here it is what `demangle` gives */
    size_t end;        /* and up to here what `demangle_fully` gives */
};

/* False if the text has no parameters, or is not C++. */
bool signature_split(const char *text, struct signature *signature);
