/* Turns a capture or a recording into profiles, and posts them. */
#pragma once

#include "export/push/courier.h"

#define MOST_PUSHED_LABELS 20

/* Set the first members and zero the rest. Everything is borrowed. */
struct pusher {
    const struct store_kind *kind;
    struct courier *courier;
    const char *service;
    uint64_t every_ns;
    bool inlines;
    uint64_t end_time; /* of a recording, in nanoseconds since 1970; 0 to go by its own clock */
    /* After each profile of a capture. */
    void (*posted)(void *context);
    void *context;

    string_list labels;                 /* the user's other ones, sorted */
    const char *given[OWN_LABEL_COUNT]; /* in place of what the samples say */
};

/* Takes the user's KEY=VALUE labels. */
MUST_CHECK struct error *pusher_set_labels(struct pusher *pusher, const string_list *labels);
void pusher_deinit(struct pusher *pusher);

/* Posts a profile every so often, until the capture ends. Memory does not grow meanwhile. */
MUST_CHECK struct error *pusher_follow(struct pusher *pusher, struct recording *recording);
/* Posts a profile for each `every_ns` of a recording. `context` is the pusher. */
recording_user pusher_add_recording;
