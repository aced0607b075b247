/* Weighs samples by a field of their tracepoint or probe, or by the product of two as in "n*size",
 * in place of their periods. One thread at a time. */
#pragma once

#include "pipeline/scan/recording.h"

struct weigher;

/* Fails, naming the fields that there are, unless some event has those of `formula` as numbers. */
MUST_CHECK struct error *weigher_check(const char *formula, const struct recording *recording);

/* It borrows the formula and the recording. */
struct weigher *weigher_create(const char *formula, const struct recording *recording);
void weigher_destroy(struct weigher *weigher);
/* Replaces the period. False if the sample's event lacks the fields. */
bool weigher_apply(struct weigher *weigher, struct sample *sample);
