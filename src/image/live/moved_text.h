/* Finds the code of a binary that a loader has moved to anonymous memory at the same address, as is
 * done to get huge pages. The binary's other mappings show where its code must be. */
#pragma once

#include "base/vector.h"
#include "host/maps.h"

/* Each is the line that /proc/PID/maps had before the move, and owns its path. */
typedef VECTOR(struct maps_line) moved_text_list;

/* Whether it is memory of a kind that code is moved to. */
bool moved_text_is_anonymous(const struct maps_line *line);
void moved_text_find(pid_t pid, moved_text_list *found);
void moved_text_list_deinit(moved_text_list *list);
