#include "image/demangle.h"

#include <setjmp.h>
#include <string.h>

#include "base/memory.h"

/* libiberty's own header declares an xmemdup that clashes with ours. */
typedef void demangle_sink(const char *piece, size_t length, void *context);
int cplus_demangle_v3_callback(const char *name, int options, demangle_sink *sink, void *context);
int rust_demangle_callback(const char *name, int options, demangle_sink *sink, void *context);
#define DMGL_NO_OPTS 0

#define MOST_NAME_LENGTH 16384

struct demangled {
    jmp_buf too_long;
    size_t length;
    char text[MOST_NAME_LENGTH];
};

/* Back references let a short name expand exponentially, and libiberty has no way to be told to
 * stop. Its callback interfaces keep their state on the stack, so jumping out is safe. */
static void append(const char *piece, size_t length, void *context)
{
    struct demangled *result = context;
    if (length >= sizeof result->text - result->length)
        longjmp(result->too_long, 1);
    memcpy(result->text + result->length, piece, length);
    result->length += length;
}

static bool may_be_rust(const char *name)
{
    return name[1] == 'R' || (name[2] == 'N' && strstr(name, "17h"));
}

char *demangle(const char *name)
{
    if (name[0] != '_' || !name[1] || !strchr("ZRG", name[1]) ||
        strnlen(name, MOST_NAME_LENGTH) == MOST_NAME_LENGTH)
        return NULL;
    struct demangled result;
    if (setjmp(result.too_long))
        return NULL;
    /* Rust's older mangling is also valid C++, so it goes first. */
    result.length = 0;
    if (!may_be_rust(name) || !rust_demangle_callback(name, DMGL_NO_OPTS, append, &result)) {
        result.length = 0;
        if (!cplus_demangle_v3_callback(name, DMGL_NO_OPTS, append, &result))
            return NULL;
    }
    result.text[result.length] = 0;
    return result.length ? xstrdup(result.text) : NULL;
}
