/* The one binary search. */
#pragma once

#include "base/common.h"

/* For how many of `count` places `condition` holds, given that those places all come first. It is
 * an expression of `index`, which this declares, and may be tried twice at a place. In this form
 * the compiler makes each step a conditional move, which is several times faster than a branch. */
#define COUNT_LEADING(index, count, condition)                                                     \
    ({                                                                                             \
        size_t low_ = 0, left_ = (count), index;                                                   \
        while (left_ > 1) {                                                                        \
            size_t half_ = left_ / 2;                                                              \
            index = low_ + half_;                                                                  \
            low_ += (condition) ? half_ : 0;                                                       \
            left_ -= half_;                                                                        \
        }                                                                                          \
        index = low_;                                                                              \
        low_ + (left_ && (condition));                                                             \
    })
