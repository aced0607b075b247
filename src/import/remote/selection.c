#include "import/remote/selection.h"

#include <time.h>

#include "base/parse.h"

#define KEY_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define LONGEST_KEY 64
/* A smaller number is more likely a length of time that lacks its unit. */
#define LEAST_PLAIN_SECONDS 100000000

const char *const own_label_keys[OWN_LABEL_COUNT] = {"host", "comm", "cgroup", "container"};

static bool has_key(const char *label, const char *key)
{
    const char *rest = after_prefix(label, key);
    return rest && (!*rest || *rest == '=');
}

enum own_label own_label_of(const char *label)
{
    enum own_label own = 0;
    while (own < OWN_LABEL_COUNT && !has_key(label, own_label_keys[own]))
        own++;
    return has_key(label, "command") ? OWN_COMM : own;
}

struct error *label_check(const char *label)
{
    size_t key = strspn(label, KEY_START DIGITS "_.");
    if (!strspn(label, KEY_START) || label[key] != '=' || key > LONGEST_KEY)
        return error_usage("'%s' is not a label; write KEY=VALUE, with a key of up to %d letters, "
                           "digits, _ and . that starts with a letter",
                           label, LONGEST_KEY);
    if (strlen(label_value(label)) > LONGEST_LABEL_VALUE)
        return error_usage("the label %.*s has a value longer than the limit of %d bytes", (int)key,
                           label, LONGEST_LABEL_VALUE);
    if (has_key(label, "service") || has_key(label, "service_name"))
        return error_usage("the service is not a label; give it with --service");
    return NULL;
}

static time_t parse_date(const char *text)
{
    static const char *const formats[] = {"%FT%T", "%F %T", "%FT%R", "%F %R", "%F"};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct tm fields = {.tm_isdst = -1};
        const char *zone = strptime(text, formats[i], &fields), *rest = zone;
        if (zone && *zone)
            rest = strptime(zone, " %z", &fields);
        if (!rest || *rest)
            continue;
        long offset = fields.tm_gmtoff;
        int day = fields.tm_mday;
        time_t moment = *zone ? timegm(&fields) - offset : mktime(&fields);
        return day == fields.tm_mday ? moment : -1;
    }
    return -1;
}

struct error *parse_wall_time(const char *text, uint64_t *seconds)
{
    static uint64_t now;
    now = now ?: (uint64_t)time(NULL);
    uint64_t ago = 0;
    bool is_number = !text[strspn(text, DIGITS ".")];
    time_t date = parse_date(text);
    if (!strcmp(text, "now") || (!is_number && parse_duration(text, NS_PER_SECOND, &ago)))
        *seconds = now - MIN(now, ago / NS_PER_SECOND);
    else if (date >= 0)
        *seconds = (uint64_t)date;
    else if (!parse_unsigned(text, seconds) || *seconds < LEAST_PLAIN_SECONDS)
        *seconds = UINT64_MAX;
    if (*seconds > UINT32_MAX)
        return error_usage("'%s' is not a time; give one before now, such as 15m, 2h or 7d, or a "
                           "date such as 2026-03-01 or 2026-03-01T14:30Z",
                           text);
    return NULL;
}

const char *store_selection_flag(const struct store_selection *selection)
{
    return selection->service        ? "--service"
           : selection->since        ? "--since"
           : selection->until        ? "--until"
           : selection->labels.count ? "--label"
           : selection->group_by     ? "--group-by"
                                     : NULL;
}

static bool is_overridden(const char *label, const string_list *parameters)
{
    vector_for_each (parameter, parameters) {
        if (labels_share_key(*parameter, label))
            return true;
    }
    return false;
}

struct error *store_selection_merge(struct store_selection *into,
                                    const struct store_selection *flags,
                                    const string_list *parameters)
{
    *into = *flags;
    into->labels = (string_list){0};
    vector_for_each (label, &flags->labels) {
        if (!is_overridden(*label, parameters))
            string_list_add(&into->labels, *label);
    }
    vector_for_each (parameter, parameters) {
        if (has_key(*parameter, "service"))
            into->service = label_value(*parameter);
        else if (has_key(*parameter, "since"))
            into->since = label_value(*parameter);
        else if (has_key(*parameter, "until"))
            into->until = label_value(*parameter);
        else
            string_list_add(&into->labels, after_prefix(*parameter, "label=") ?: *parameter);
    }
    vector_for_each (label, &into->labels)
        TRY(label_check(*label));
    string_list_sort(&into->labels);
    return NULL;
}

void store_selection_deinit(struct store_selection *selection)
{
    string_list_deinit(&selection->labels);
}
