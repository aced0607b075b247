#include "base/parse.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <strings.h>

#define LONGEST_RANGE 65536

struct unit {
    const char *suffix;
    uint64_t factor;
};

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

bool parse_unsigned(const char *text, uint64_t *value)
{
    if (!is_digit(text[0]))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, text[1] == 'x' || text[1] == 'X' ? 16 : 10);
    return !errno && !*end;
}

bool parse_signed(const char *text, int64_t *value)
{
    bool negative = text[0] == '-';
    uint64_t size;
    if (!parse_unsigned(text + negative, &size) || size > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? -size : size);
    return true;
}

bool parse_decimal(const char *text, double *value)
{
    if (!is_digit(text[0]) && text[0] != '.')
        return false;
    char *end;
    *value = strtod(text, &end);
    return !*end && isfinite(*value);
}

bool parse_scaled(const char *text, uint64_t unit, uint64_t *value)
{
    unsigned __int128 digits = 0, divisor = 1;
    bool fraction = false, any = false;
    for (; *text; text++) {
        if (*text == '.' && !fraction) {
            fraction = true;
        } else if (!is_digit(*text) || digits > UINT64_MAX || divisor > UINT64_MAX) {
            return false;
        } else {
            digits = digits * 10 + (unsigned)(*text - '0');
            divisor *= fraction ? 10 : 1;
            any = true;
        }
    }
    if (!any || digits > UINT64_MAX || digits * unit / divisor > UINT64_MAX)
        return false;
    *value = (uint64_t)(digits * unit / divisor);
    return true;
}

static bool parse_with_units(const char *text, const struct unit *units, size_t count,
                             uint64_t *value)
{
    size_t length = strspn(text, "0123456789.");
    AUTO_FREE char *number = xstrndup(text, length);
    for (size_t i = 0; i < count; i++) {
        if (!strcasecmp(text + length, units[i].suffix))
            return parse_scaled(number, units[i].factor, value);
    }
    return false;
}

bool parse_size(const char *text, uint64_t *value)
{
    static const struct unit units[] = {
        {"", 1},         {"B", 1},       {"K", 1 << 10},  {"KB", 1 << 10},          {"M", 1 << 20},
        {"MB", 1 << 20}, {"G", 1 << 30}, {"GB", 1 << 30}, {"T", UINT64_C(1) << 40},
    };
    return parse_with_units(text, units, ARRAY_SIZE(units), value);
}

bool parse_duration(const char *text, uint64_t default_unit, uint64_t *value)
{
    const struct unit units[] = {
        {"", default_unit},
        {"ns", 1},
        {"us", 1000},
        {"ms", NS_PER_MS},
        {"s", NS_PER_SECOND},
        {"m", 60 * NS_PER_SECOND},
        {"h", 3600 * NS_PER_SECOND},
        {"d", 86400 * NS_PER_SECOND},
    };
    return parse_with_units(text, units, ARRAY_SIZE(units), value);
}

bool parse_boolean(const char *text, bool *value)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (!strcasecmp(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

bool parse_int_ranges(const char *text, int_list *list)
{
    CLEANUP(string_list_deinit) string_list parts = {0};
    string_list_split(&parts, text, ", \t\n");
    vector_for_each (part, &parts) {
        char *dash = strchr(*part, '-');
        if (dash)
            *dash = '\0';
        uint64_t first, last;
        if (!parse_unsigned(*part, &first) || !parse_unsigned(dash ? dash + 1 : *part, &last) ||
            last < first || last > INT_MAX || last - first >= LONGEST_RANGE)
            return false;
        for (uint64_t value = first; value <= last; value++)
            vector_push(list, (int)value);
    }
    int_list_sort_unique(list);
    return parts.count > 0;
}

const char *after_prefix(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) ? NULL : text + length;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && !strcmp(text + length - tail, suffix);
}
