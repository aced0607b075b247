/* The result of 'stint stacks', as text or as JSON. */
#pragma once

#include "analysis/stuck/stuck_report.h"
#include "base/json.h"

/* `detail` is made of enum frame_detail. */
void stuck_threads_print(const struct stuck_report *report, unsigned detail, struct output *output);
/* Adds members to the open object. */
void stuck_threads_json(const struct stuck_report *report, unsigned detail, struct json *json);
