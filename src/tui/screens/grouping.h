/* Sort keys as the screens of profiles and of comparisons show and change them. */
#pragma once

#include "tui/focus.h"
#include "tui/screens/profile_screen.h"

/* The keys must need nothing that was left out when the recording was read. */
MUST_CHECK struct error *parse_collected_keys(const struct profile_view *view, const char *text,
                                              struct sort_keys *keys);
/* Asks the user, and says whether `keys` was set. */
bool choose_keys(struct browser *browser, const struct profile_view *view, bool of_spans,
                 struct sort_keys *keys);
void describe_keys(const struct sort_keys *keys, struct output *line);
/* The index of the key that says most about an entry. Its column comes first, and holds the tree.
 */
size_t leading_key(const struct sort_keys *keys);
/* Key i gets the id `first_id` + i. */
void add_key_columns(struct outline *outline, const struct sort_keys *keys,
                     const struct focus *focus, int first_id);

struct subject label_subject(const struct sort_key *key, struct label label);
/* These tell things apart in a way that holds from one snapshot to the next. */
uint64_t labels_identity(const struct profile_table *table, const struct label *labels);
uint64_t frame_identity(const struct named_frame *frame);
uint64_t text_identity(const char *text);
