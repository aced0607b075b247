/* A function's instructions under their source lines. */
#pragma once

#include "analysis/annotate/annotation.h"
#include "tui/browser.h"

void annotation_browse(struct browser *browser, const struct hot_spots *spots,
                       struct frame_id frame);
