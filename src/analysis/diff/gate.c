#include "analysis/diff/gate.h"
#include "base/parallel.h"

/* Runs are too noisy for a limit if a growth of this many times the limit would pass. */
#define NOTABLE_MARGIN 2
#define NOTABLE_LENGTH_RATIO 1.1

static void note_excess(struct gate *gate, const struct diff_table *table,
                        const struct diff_row *row)
{
    if (diff_row_exceeds(row, gate->percent))
        vector_push(&gate->excesses, (struct excess){table, row});
}

static void warn_of_doubts(const struct gate *gate, const struct diff *diff,
                           const struct diff_table *table, struct warnings *warnings)
{
    const struct diff_row *total = &table->total;
    double margin = total->old.weight ? 100 * total->margin / (double)total->old.weight : 0;
    bool is_noisy = gate_passes(gate) && margin > NOTABLE_MARGIN * MAX(gate->percent, 1);
    if (is_noisy && noise_model_has_spread(&diff->noise))
        warnings_add(warnings, "noisy",
                     "the runs vary so much that %s could grow by %.0f%% and pass; record more "
                     "runs or longer ones, or use a quieter machine",
                     table->new.event.name, margin);
    else if (is_noisy)
        warnings_add(warnings, "noisy",
                     "the runs are so short that %s could grow by %.0f%% and pass; record longer "
                     "ones, or sample more often",
                     table->new.event.name, margin);
    if (table->assumes_rates)
        warnings_add(warnings, "rates",
                     "neither side says how often it sampled %s, so the verdict holds only if the "
                     "rates were the same; compare recordings, or text with periods",
                     table->new.event.name);
}

/* Where the target outlives some captures, one in which it ended is incomplete. */
static void note_early_ends(struct gate *gate, const struct runs *runs)
{
    vector_for_each (name, &runs->ended)
        vector_push(
            &gate->failures,
            xasprintf("%s: its target ended during the capture, but not in every run", *name));
}

static void warn_of_lengths(const struct runs *old, const struct runs *new,
                            struct warnings *warnings)
{
    if (!old->ran_on || !new->ran_on)
        return;
    double before = (double)old->watched_ns / (double)old->ran_on / NS_PER_SECOND,
           after = (double)new->watched_ns / (double)new->ran_on / NS_PER_SECOND;
    if (MAX(before, after) > NOTABLE_LENGTH_RATIO * MIN(before, after))
        warnings_add(
            warnings, "lengths",
            "the old side watched its target for %.2f s and the new side for %.2f s, so the "
            "verdict holds only if both did the same work; record equal work on each side",
            before, after);
}

/* A shared machine can be a third slower for many seconds, and all of one side's runs with it. */
static void warn_of_order(const struct gate *gate, enum run_order order, struct warnings *warnings)
{
    bool of_time = gate->excesses.count;
    vector_for_each (excess, &gate->excesses)
        of_time &= excess->table->new.event.weighs_time;
    if (of_time && order == RUNS_APART && !gate->failures.count)
        warnings_add(warnings, "order",
                     "one side ran after the other, so a slow spell of the machine would look the "
                     "same; on a shared machine, let them take turns with 'stint record --versus'");
}

void gate_judge(struct gate *gate, const struct diff *diff, const struct diff_options *options,
                double percent, struct warnings *warnings)
{
    *gate = (struct gate){.percent = percent, .is_damaged = warnings->damaged};
    vector_for_each (failure, &options->old_runs->failures)
        string_list_add(&gate->failures, *failure);
    vector_for_each (failure, &options->new_runs->failures)
        string_list_add(&gate->failures, *failure);
    if (options->old_runs->ran_on || options->new_runs->ran_on) {
        note_early_ends(gate, options->old_runs);
        note_early_ends(gate, options->new_runs);
    }
    warn_of_lengths(options->old_runs, options->new_runs, warnings);
    vector_for_each (table, &diff->tables) {
        note_excess(gate, *table, &(*table)->total);
        vector_for_each (row, &(*table)->rows)
            note_excess(gate, *table, row);
    }
    vector_for_each (table, &diff->tables)
        warn_of_doubts(gate, diff, *table, warnings);
    warn_of_order(gate, diff->order, warnings);
    if (gate_passes(gate) && options->new_runs->unverified)
        warnings_add(warnings, "exit_status",
                     "the new side does not say whether its command succeeded, and a run that "
                     "crashed looks fast; check that yourself, or compare the files of "
                     "'stint record'");
    if (gate_passes(gate) && options->new_runs->ended.count)
        warnings_add(warnings, "exit_status",
                     "the new side's target ended, and only its parent knows whether it crashed; "
                     "check that yourself, or let 'stint record' start it");
}

void gate_deinit(struct gate *gate)
{
    string_list_deinit(&gate->failures);
    vector_deinit(&gate->excesses);
}
