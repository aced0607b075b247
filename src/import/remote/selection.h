/* Services, labels and times, as they name a profile in a store and choose among those there. */
#pragma once

#include "base/vector.h"
#include "import/remote/http.h"

#define LONGEST_LABEL_VALUE 1024

/* What every row says of itself, apart from the user's labels. */
enum own_label {
    OWN_HOST,
    OWN_COMM,
    OWN_CGROUP,
    OWN_CONTAINER,
    OWN_LABEL_COUNT, /* stands for any other label */
};

extern const char *const own_label_keys[OWN_LABEL_COUNT];
/* Of a key alone, or of KEY=VALUE. */
enum own_label own_label_of(const char *label);

static inline const char *label_value(const char *label)
{
    return strchr(label, '=') + 1;
}

static inline bool labels_share_key(const char *a, const char *b)
{
    return !strncmp(a, b, (size_t)(label_value(a) - a));
}

MUST_CHECK struct error *label_check(const char *label);
/* "90m" before now, "now", a date with or without a time and a zone, or seconds since 1970. "Now"
 * is one instant for the whole process, so that periods which meet leave no gap. */
MUST_CHECK struct error *parse_wall_time(const char *text, uint64_t *seconds);

/* What to read from a store. Strings are borrowed, and NULL if not given. */
struct store_selection {
    const char *service, *since, *until;
    string_list labels;   /* KEY=VALUE, sorted by a merge; each key must have one of its values */
    const char *group_by; /* the label that stands in for the command */
    bool by_host;         /* the result tells hosts apart */
    bool without_stacks;  /* it shows no code, so all stacks may count as one */
    struct http_options http;
};

/* The flag of the first choice that was made, or NULL. */
const char *store_selection_flag(const struct store_selection *selection);
/* Sets `into` to `flags` with an address's parameters over them. Call store_selection_deinit even
 * after an error. */
MUST_CHECK struct error *store_selection_merge(struct store_selection *into,
                                               const struct store_selection *flags,
                                               const string_list *parameters);
void store_selection_deinit(struct store_selection *selection);
