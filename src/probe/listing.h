/* What `stint probe` shows: probes, functions, source lines and variables, as text. */
#pragma once

#include "probe/plan.h"

/* Whether a site passes [GROUP:]EVENT globs that are joined by & and |, each perhaps after a !. */
bool probe_filter_accepts_site(const char *filter, const struct probe_site *site);

void probe_list_sites(const struct probe_sites *sites, const char *filter, struct output *output);
void probe_list_plan(const struct probe_plan *plan, struct output *output);
/* Functions, and a program's markers as sdt_PROVIDER:NAME. */
MUST_CHECK struct error *probe_list_functions(struct probe_target *target, const char *filter,
                                              bool mangled, struct output *output);
/* `range` is FUNCTION[@FILE][:FIRST[-LAST|+COUNT]] or FILE[:FIRST[-LAST|+COUNT]]. `source_folder`,
 * unless NULL, is where the files are now. */
MUST_CHECK struct error *probe_list_lines(struct probe_target *target, const char *range,
                                          const char *source_folder, struct output *output);
MUST_CHECK struct error *probe_list_variables(struct probe_target *target, const char *point,
                                              const char *filter, bool with_globals,
                                              struct output *output);
