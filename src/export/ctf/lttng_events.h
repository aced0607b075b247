/* The kernel's tracepoints under the names and with the values that LTTng gives them. These are
 * callbacks of a ctf_dialect. */
#pragma once

#include "export/ctf/ctf_class.h"

void lttng_describe(struct ctf_class *class, const struct recording_info *info,
                    const struct event_desc *event, uint32_t variant);
uint32_t lttng_choose_call(const struct recording_info *info, int64_t number, bool is_32_bit);
