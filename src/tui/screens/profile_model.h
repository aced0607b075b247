/* What the screens of one profile share: the user's choices, and the tables that follow from them.
 * Call browser_unload before changing a choice. */
#pragma once

#include "analysis/annotate/hot_spots.h"
#include "tui/screens/grouping.h"

#define CACHED_TABLES 8
/* The key of the subject that is all kernel code, and its text. */
#define KEY_LEVEL "level"
#define LEVEL_KERNEL "kernel"

struct cached_table {
    struct profile_table table;
    uint64_t signature, last_use; /* 0 while there is no table */
};

struct profile_model {
    struct profile_view view;
    struct snapshot *snapshot; /* that the profile is in, if it is live */
    struct query query;
    struct graph_style graph;
    double least_percent;
    uint32_t event;
    bool relative; /* shares are of what the focus keeps */
    struct focus focus;
    struct cached_table cache[CACHED_TABLES];
    uint64_t uses;
};

void profile_model_init(struct profile_model *model, const struct profile_view *view);
/* Turns to the data of a snapshot, whose reference it takes over. */
void profile_model_replace(struct profile_model *model, struct snapshot *snapshot,
                           const struct profile *profile, const struct frame_table *frames);
void profile_model_deinit(struct profile_model *model);

/* The table for the present choices, or NULL while there are no events. The focus's conditions on
 * the table's own keys are left to profile_model_lists, so that those need no new table. */
const struct profile_table *profile_model_table(struct profile_model *model);
bool profile_model_lists(const struct profile_model *model, const struct profile_table *table,
                         const struct entry *entry);
/* A table whose paths are just the samples in focus. */
const struct profile_table *profile_model_chains(struct profile_model *model);

/* Of the threads that are in focus. */
void profile_model_find_spots(const struct profile_model *model, struct hot_spots *spots);

/* Turns to the next or the previous event that has samples, if there is one. */
bool profile_model_step_event(struct profile_model *model, int step);
bool profile_model_has_chains(const struct profile_model *model);
/* The event and its size, and the focus, for the title. */
void profile_model_describe(const struct profile_model *model, const struct profile_table *table,
                            struct output *subject, struct output *manner);
