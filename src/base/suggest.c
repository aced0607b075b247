#include "base/suggest.h"

#include <ctype.h>

#include "base/output.h"

#define LONGEST_WORD 127

/* Edits between two words, where swapping two neighbours is one edit and case is ignored. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                row[j] = i + j;
                continue;
            }
            size_t changed =
                above[j - 1] + (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));
            row[j] = MIN(changed, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static void forget(struct suggestions *suggestions)
{
    while (suggestions->count)
        free(suggestions->nearest[--suggestions->count]);
}

void suggestions_offer(struct suggestions *suggestions, const char *candidate)
{
    size_t typed_length = strlen(suggestions->typed), length = strlen(candidate);
    if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
        return;
    size_t tolerated = MIN(1 + typed_length / 4, 4);
    size_t distance = edit_distance(suggestions->typed, typed_length, candidate, length);
    if (distance > tolerated && typed_length >= 3 && strstr(candidate, suggestions->typed))
        distance = tolerated;
    if (distance > tolerated || (suggestions->count && distance > suggestions->distance))
        return;
    if (distance < suggestions->distance)
        forget(suggestions);
    suggestions->distance = distance;
    for (size_t i = 0; i < suggestions->count; i++) {
        if (!strcmp(suggestions->nearest[i], candidate))
            return;
    }
    if (suggestions->count < MOST_SUGGESTIONS)
        suggestions->nearest[suggestions->count++] = xstrdup(candidate);
}

struct error *suggestions_advise(struct suggestions *suggestions, struct error *error,
                                 const char *prefix, const char *fallback)
{
    if (!suggestions->count)
        return fallback ? error_advise(error, "%s", fallback) : error;
    AUTO_OUTPUT struct output words = OUTPUT_MEMORY;
    for (size_t i = 0; i < suggestions->count; i++)
        output_printf(&words, "%s'%s%s'", i ? " or " : "", prefix, suggestions->nearest[i]);
    forget(suggestions);
    return error_advise(error, "did you mean %s?", output_as_string(&words));
}
