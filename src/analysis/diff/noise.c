/* Student's test, one-sided. The total has a chance of 2% to seem grown when it has not. The rows
 * divide a like chance among them by their shares, so that hundreds of small ones raise no more
 * false alarms than a few large ones. */
#include "analysis/diff/noise.h"

#include <math.h>

#define CHANCE 0.02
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
void noise_model_init(struct noise_model *model, size_t old_runs, size_t new_runs)
{
    *model = (struct noise_model){.old_runs = old_runs, .new_runs = new_runs};
    for (int level = 0; level < NOISE_LEVELS; level++) {
        double chance = ldexp(CHANCE, -level);
        model->sampling[level] = LEAST_SAMPLING_ERRORS;
        if (!noise_model_has_spread(model))
            continue;
        model->between_runs[level] =
            critical_value(chance, MIN(old_runs + new_runs - 2, MOST_FREEDOM));
        model->sampling[level] = fmax(LEAST_SAMPLING_ERRORS, critical_value(chance, MOST_FREEDOM));
    }
}

static double squared_deviations(struct spread spread, size_t runs)
{
    return fmax(0, spread.squares - spread.sum * spread.sum / (double)runs);
}

double noise_margin(const struct noise_model *model, struct noise_row row)
{
    size_t level = (size_t)fmin(fmax(round(-log2(row.share)) - 1, 0), NOISE_LEVELS - 1);
    double margin = model->sampling[level] * row.sampling_error;
    if (!noise_model_has_spread(model))
        return margin;
    double old_runs = (double)model->old_runs, new_runs = (double)model->new_runs;
    double variance = (squared_deviations(row.old, model->old_runs) +
                       squared_deviations(row.new, model->new_runs)) /
                      (old_runs + new_runs - 2);
    double error = new_runs * sqrt(variance / old_runs + variance / new_runs);
    return fmax(margin, model->between_runs[level] * error);
}
