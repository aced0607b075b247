/* A yes or a no that the user may leave unsaid. */
#pragma once

#include <stdbool.h>

enum choice {
    CHOICE_DEFAULT,
    CHOICE_YES,
    CHOICE_NO,
};

static inline bool choice_or(enum choice choice, bool fallback)
{
    return choice == CHOICE_DEFAULT ? fallback : choice == CHOICE_YES;
}
