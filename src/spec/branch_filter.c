#include "spec/branch_filter.h"

#include "base/vector.h"
#include "event/record.h"

/* In the order of their bits. */
static const char *const names[] = {"u",         "k",         "hv",       "any",   "any_call",
                                    "any_ret",   "ind_call",  "abort_tx", "in_tx", "no_tx",
                                    "cond",      "stack",     "ind_jmp",  "call",  "no_flags",
                                    "no_cycles", "save_type", "hw_index", "priv",  "counter"};

/* The others say at which privilege, or what to store. */
#define KINDS_OF_BRANCH (PERF_SAMPLE_BRANCH_NO_FLAGS - PERF_SAMPLE_BRANCH_ANY)

static struct error *refuse(const char *word)
{
    CLEANUP(string_list_deinit) string_list known = {0};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        string_list_add(&known, names[i]);
    AUTO_FREE char *list = string_list_join(&known, ", ");
    return error_usage("'%s' is not one of %s", word, list);
}

struct error *branch_filter_parse(const char *text, uint64_t *mask)
{
    CLEANUP(string_list_deinit) string_list words = {0};
    string_list_split(&words, text, ",");
    *mask = 0;
    vector_for_each (word, &words) {
        size_t bit = 0;
        while (bit < ARRAY_SIZE(names) && strcasecmp(*word, names[bit]) != 0)
            bit++;
        if (bit == ARRAY_SIZE(names))
            return refuse(*word);
        *mask |= UINT64_C(1) << bit;
    }
    if (!(*mask & KINDS_OF_BRANCH))
        *mask |= PERF_SAMPLE_BRANCH_ANY;
    return NULL;
}
