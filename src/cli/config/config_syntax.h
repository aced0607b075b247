/* The syntax of ~/.perfconfig, which is git's. Nothing here knows what a key means. */
#pragma once

#include "base/arena.h"
#include "base/output.h"
#include "base/vector.h"

struct config_line {
    const char *key;     /* "section.name", in lower case */
    const char *value;   /* "true" for a name that stands alone */
    const char *problem; /* why the line cannot be read; then there is no key */
    unsigned number;
    size_t start, end; /* of the name and value in `text` */
    bool in_section;   /* the name is written without its section */
};

/* A zeroed one is an empty file. It owns all its strings. */
struct config_text {
    const char *text; /* as UTF-8, without a byte order mark */
    size_t size;
    VECTOR(struct config_line) lines; /* those with a key or a problem */
    struct arena arena;
};

void config_text_parse(struct config_text *file, const char *data, size_t size);
void config_text_deinit(struct config_text *file);

/* Writes the file with `key` set to `value`, or removed if that is NULL. Comments and other lines
 * stay as they are. */
void config_text_edit(const struct config_text *file, const char *key, const char *value,
                      struct output *output);

/* Whether it has the form section.name. */
bool config_key_is_valid(const char *key);
/* Ignores letter case, and takes - and _ for the same, since perf's keys mix them. */
int config_key_compare(const char *a, const char *b);

static inline bool config_key_equals(const char *a, const char *b)
{
    return config_key_compare(a, b) == 0;
}
