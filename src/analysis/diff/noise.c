/* Student's test, one-sided. The total has a chance of 2% to seem grown when it has not. The rows
 * divide a like chance among them by their shares, so that hundreds of small ones raise no more
 * false alarms than a few large ones.
 *
 * Runs in turns are compared with their neighbours in time, which takes out the machine's slow
 * changes of speed. They need no reserve for a change that covers one side, so their chance is 4%.
 */
#include "analysis/diff/noise.h"

#include <math.h>

#define CHANCE 0.02
#define CHANCE_IN_TURNS 0.04
/* Where nothing is known of the spread. Two would be too few, as a table has hundreds of rows. */
#define LEAST_SAMPLING_ERRORS 3
/* Beyond this, the distribution is all but normal. */
#define MOST_FREEDOM 200

/* The chance that Student's t is above tan(angle) * sqrt(freedom). */
static double upper_tail(double angle, size_t freedom)
{
    double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;
    for (size_t k = 2 + freedom % 2; k <= freedom; k += 2) {
        sum += term;
        term *= cosine * cosine * (double)(k - 1) / (double)k;
    }
    double within = freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
    return (1 - within) / 2;
}

static double critical_value(double chance, size_t freedom)
{
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 48; i++) {
        double middle = (low + high) / 2;
        *(upper_tail(middle, freedom) > chance ? &low : &high) = middle;
    }
    return tan(low) * sqrt((double)freedom);
}

/* Level L is for rows with a share of about 2^-(L+1). The total has level 0. */
void noise_model_init(struct noise_model *model, size_t old_runs, size_t new_runs, bool in_turns)
{
    *model = (struct noise_model){.old_runs = old_runs, .new_runs = new_runs, .in_turns = in_turns};
    /* Each step shares a run with the next, so three of them tell about as much as two runs. */
    size_t freedom = in_turns ? (old_runs + new_runs - 1) * 2 / 3 : old_runs + new_runs - 2;
    for (int level = 0; level < NOISE_LEVELS; level++) {
        double chance = ldexp(in_turns ? CHANCE_IN_TURNS : CHANCE, -level);
        model->sampling[level] = LEAST_SAMPLING_ERRORS;
        if (!noise_model_has_spread(model))
            continue;
        model->between_runs[level] = critical_value(chance, MIN(freedom, MOST_FREEDOM));
        model->sampling[level] = fmax(LEAST_SAMPLING_ERRORS, critical_value(chance, MOST_FREEDOM));
    }
}

static double squared_deviations(struct spread spread, size_t runs)
{
    return fmax(0, spread.squares - spread.sum * spread.sum / (double)runs);
}

/* Of one run's weight. */
static double run_variance(const struct noise_model *model, struct noise_row row)
{
    size_t runs = model->old_runs + model->new_runs;
    double deviations = model->in_turns ? squared_deviations(row.steps, runs - 1) / 2
                                        : squared_deviations(row.old, model->old_runs) +
                                              squared_deviations(row.new, model->new_runs);
    return deviations / (double)(runs - 2);
}

double noise_margin(const struct noise_model *model, struct noise_row row)
{
    size_t level = (size_t)fmin(fmax(round(-log2(row.share)) - 1, 0), NOISE_LEVELS - 1);
    double margin = model->sampling[level] * row.sampling_error;
    if (!noise_model_has_spread(model))
        return margin;
    double old_runs = (double)model->old_runs, new_runs = (double)model->new_runs;
    double variance = run_variance(model, row);
    double error = new_runs * sqrt(variance / old_runs + variance / new_runs);
    return fmax(margin, model->between_runs[level] * error);
}
