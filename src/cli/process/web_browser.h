/* Shows a file in the user's web browser. */
#pragma once

#include "base/error.h"

/* Starts $BROWSER, or else xdg-open, and does not wait for it. */
MUST_CHECK struct error *web_browser_open(const char *path);
