/* What the files behind profile_screen.h know of each other. */
#pragma once

#include "tui/screens/call_rows.h"
#include "tui/screens/profile_model.h"

struct profile_screen {
    struct screen screen;
    struct profile_model *model;
    struct call_rows calls;
    uint64_t whole; /* the weight that shares are of */
    uint32_t zoom;  /* of a flame graph: the depth of the cursor's ancestor that fills the width */
};

extern const struct screen_kind profile_kind, flame_kind;
extern const struct binding profile_bindings[];

struct profile_screen profile_screen_for(struct profile_model *model);
void profile_screen_add_children(struct outline *outline, struct row *parent, row_list *rows);
void profile_screen_unload(struct outline *outline);

/* The label of the cursor's entry for a key, if the table has that key. */
bool profile_find_subject(struct screen *screen, const char *key, struct subject *subject);

/* A key that the flame graph has too. */
void profile_switch_event(struct screen *screen, int key);
void profile_annotate(struct screen *screen, int key);
