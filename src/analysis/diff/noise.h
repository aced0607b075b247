/* How large a change chance alone explains, from the spread between the runs of each side. */
#pragma once

#include "base/common.h"

/* Of one row's weights in the runs of one side. */
struct spread {
    double sum, squares;
};

static inline void spread_add(struct spread *spread, double weight)
{
    spread->sum += weight;
    spread->squares += weight * weight;
}

#define NOISE_LEVELS 32

struct noise_model {
    size_t old_runs, new_runs;
    bool in_turns;
    double between_runs[NOISE_LEVELS], sampling[NOISE_LEVELS]; /* in standard errors */
};

void noise_model_init(struct noise_model *model, size_t old_runs, size_t new_runs, bool in_turns);

static inline bool noise_model_has_spread(const struct noise_model *model)
{
    return model->old_runs + model->new_runs > 2;
}

struct noise_row {
    struct spread old, new;
    struct spread steps;   /* for runs in turns: new minus old, of each two that were neighbours */
    double sampling_error; /* the standard error of the change, by the numbers of samples */
    double share;          /* of the profile, up to 1 */
};

/* In the unit of the new side's sum. */
double noise_margin(const struct noise_model *model, struct noise_row row);
