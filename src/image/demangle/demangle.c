#include "image/demangle/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#include "base/memory.h"
#include "base/parse.h"

/* libiberty's own header declares an xmemdup that clashes with ours. */
typedef void demangle_sink(const char *piece, size_t length, void *context);
int cplus_demangle_v3_callback(const char *name, int options, demangle_sink *sink, void *context);
int rust_demangle_callback(const char *name, int options, demangle_sink *sink, void *context);
char *dlang_demangle(const char *name, int options);
char *ada_demangle(const char *name, int options);
#define DMGL_NO_OPTS 0
#define DMGL_PARAMS 1
#define DMGL_VERBOSE 8
#define DMGL_RET_DROP 64

#define MOST_NAME_LENGTH 16384
#define LARGEST_D_EXPANSION (UINT64_C(1) << 26)

/* Without this, libiberty links its own allocators, whose names are those of ours. */
void *xrealloc(void *old, size_t size);
void *xrealloc(void *old, size_t size)
{
    return xreallocarray(old, size, 1);
}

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

static char *demangle_with(const char *name, int rust_options, int cxx_options)
{
    struct demangled result;
    if (setjmp(result.too_long))
        return NULL;
    /* Rust's older mangling is also valid C++, so it goes first. */
    result.length = 0;
    if (!may_be_rust(name) || !rust_demangle_callback(name, rust_options, append, &result)) {
        result.length = 0;
        if (!cplus_demangle_v3_callback(name, cxx_options, append, &result))
            return NULL;
    }
    result.text[result.length] = 0;
    return result.length ? xstrdup(result.text) : NULL;
}

/* A back reference is Q and a distance in base 26, whose last digit is in lower case. One that
 * leads to a digit repeats an identifier. */
static bool refers_to_d_type(const char *name, size_t at)
{
    size_t distance = 0, next = at + 1;
    for (; isupper((unsigned char)name[next]) && distance <= at; next++)
        distance = (distance + (size_t)(name[next] - 'A')) * 26;
    if (!islower((unsigned char)name[next]))
        return false;
    distance += (size_t)(name[next] - 'a');
    return distance <= at && !isdigit((unsigned char)name[at - distance]);
}

/* D's demangler cannot be stopped, and each reference to a type may double its result. */
static char *demangle_d(const char *name)
{
    uint64_t bound = strlen(name);
    for (const char *at = name; bound <= LARGEST_D_EXPANSION && (at = strchr(at + 1, 'Q'));)
        bound <<= refers_to_d_type(name, (size_t)(at - name));
    AUTO_FREE char *text = bound <= LARGEST_D_EXPANSION ? dlang_demangle(name, DMGL_NO_OPTS) : NULL;
    return text && strlen(text) < MOST_NAME_LENGTH ? TAKE(text) : NULL;
}

char *demangle(const char *name)
{
    if (strnlen(name, MOST_NAME_LENGTH) == MOST_NAME_LENGTH)
        return NULL;
    if (name[0] != '_')
        return demangle_ocaml(name) ?: demangle_java(name);
    if (name[1] == 'D')
        return demangle_d(name);
    return name[1] && strchr("ZRG", name[1]) ? demangle_with(name, DMGL_NO_OPTS, DMGL_NO_OPTS)
                                             : NULL;
}

char *demangle_fully(const char *name)
{
    if (!after_prefix(name, "_Z"))
        return strchr(name, '(') ? xstrdup(name) : NULL;
    if (strstr(name, "closure$u7d$$u7d$17h"))
        return demangle_with(name, DMGL_VERBOSE, DMGL_NO_OPTS);
    /* A part or a copy such as f.cold, and a version such as f@V1, is the same function. */
    AUTO_FREE char *plain = xstrndup(name, may_be_rust(name) ? strlen(name) : strcspn(name, ".@"));
    return demangle_with(plain, DMGL_NO_OPTS, DMGL_PARAMS | DMGL_RET_DROP);
}

bool may_be_ada(const char *name)
{
    return after_prefix(name, "_ada_") || (islower((unsigned char)name[0]) && strstr(name, "__"));
}

char *demangle_ada(const char *name)
{
    AUTO_FREE char *text = ada_demangle(name, DMGL_NO_OPTS);
    return text && text[0] != '<' ? TAKE(text) : NULL;
}
