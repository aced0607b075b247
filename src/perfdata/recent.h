/* The latest records of a capture, in a fixed amount of memory. What a recording needs of the older
 * ones goes to a history. One thread at a time. */
#pragma once

#include "perfdata/history.h"
#include "perfdata/writer.h"

#define RECENT_SMALLEST ((uint64_t)128 << 10)

/* Set the first three members, and leave the rest zero. */
struct recent_records {
    size_t size; /* at least RECENT_SMALLEST */
    struct history *history;
    const struct event_table *events;

    uint8_t *data;
    /* The older records lie from `start` to `wrap`, and the newer ones from 0 to `end`. */
    size_t start, wrap, end;
    uint64_t dropped_until; /* the time of the latest sample that had to go */
    bool dropped_loss;
};

void recent_add(struct recent_records *recent, struct record record);
/* The history and then the records, which it keeps. */
void recent_write(struct recent_records *recent, struct writer *writer);
void recent_clear(struct recent_records *recent);
void recent_deinit(struct recent_records *recent);
