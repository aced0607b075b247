#pragma once
#include "analysis/query.h"
#include "tui/feed.h"
struct profile_snapshot {
    struct snapshot snapshot;
    struct profile profile;
    struct frame_table frames;
};
