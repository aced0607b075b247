/* The field "fd" of raw_syscalls:sys_enter, which has its arguments without their names. */
#pragma once

#include "analysis/profile/sample_fields.h"

#define FIELD_DESCRIPTOR "fd"

bool event_has_descriptor_field(const struct event_desc *event);
/* The call's first descriptor, with its path where that was captured. */
void print_descriptor_field(const struct field_source *source, struct output *output);
