#include "event/lacks.h"

#include <strings.h>

static const struct {
    enum lack lack;
    const char *noun;
    const char *field; /* of perf script */
    const char *keys[2];
} facts[] = {
    {LACKS_COMMS, "command names", "comm", {"comm", "cmdline"}},
    {LACKS_TIDS, "threads", "tid", {"tid", "pid"}},
    {LACKS_PIDS, "process ids", "pid,tid", {"tgid"}},
    {LACKS_CPUS, "CPU numbers", "cpu", {"cpu"}},
    {LACKS_TIMES, "times", "time", {"time"}},
    {LACKS_OBJECTS, "objects", "ip,dso", {"dso"}},
    {LACKS_SYMBOLS, "functions", "ip,sym", {"sym", "symbol"}},
    {LACKS_LINES, "source lines", "ip,srcline", {"srcline", "srcfile"}},
};

unsigned events_lack(const struct event_table *events)
{
    unsigned lacks = events->list.count ? ~0u : 0;
    vector_for_each (event, &events->list)
        lacks &= (*event)->lacks | (event_lacks_threads(*event) ? LACKS_THREADS : 0);
    return lacks;
}

static struct error *require(unsigned lacks, const char *input, unsigned needed, const char *asker)
{
    for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
        if (!(lacks & needed & facts[i].lack))
            continue;
        bool has_no_tasks = facts[i].lack & LACKS_THREADS && !(~lacks & LACKS_THREADS);
        return error_create("%s has no %s, which %s needs; use a recording, or the text of "
                            "'perf script' with %s among its -F",
                            input, has_no_tasks ? "threads" : facts[i].noun, asker, facts[i].field);
    }
    return NULL;
}

struct error *events_require(const struct event_table *events, const char *input, unsigned needed,
                             const char *asker)
{
    return require(events_lack(events), input, needed, asker);
}

struct error *events_require_fields(const struct event_table *events, const char *input,
                                    const char *asker)
{
    if (!(events_lack(events) & LACKS_ADDRESSES))
        return NULL;
    return error_create("%s is not a recording, so it has no fields of tracepoints, which %s "
                        "needs; use the perf.data file",
                        input, asker);
}

static unsigned needs_of_key(const char *key)
{
    for (size_t i = 0; i < ARRAY_SIZE(facts); i++) {
        for (size_t k = 0; k < ARRAY_SIZE(facts[i].keys) && facts[i].keys[k]; k++) {
            if (!strcasecmp(facts[i].keys[k], key))
                return facts[i].lack;
        }
    }
    return 0;
}

struct error *lacks_check_keys(unsigned lacks, const char *input, const char *keys)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    string_list_split(&names, keys ?: "", ", ");
    vector_for_each (name, &names) {
        AUTO_FREE char *asker = xasprintf("the sort key '%s'", *name);
        TRY(require(lacks, input, needs_of_key(*name), asker));
    }
    return NULL;
}

char *events_usable_keys(const struct event_table *events, const char *keys)
{
    CLEANUP(string_list_deinit) string_list names = {0}, usable = {0};
    string_list_split(&names, keys, ",");
    vector_for_each (name, &names) {
        if (!(events_lack(events) & needs_of_key(*name)))
            string_list_add(&usable, *name);
    }
    return usable.count ? string_list_join(&usable, ",") : xstrdup("name");
}
