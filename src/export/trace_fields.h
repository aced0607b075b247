/* A tracepoint sample's fields as JSON. */
#pragma once

#include "base/json.h"
#include "event/sample.h"

/* Adds members to the open object: numbers, strings, arrays of numbers, and pointers as "0x..."
 * because many readers hold a number in 53 bits. Adds none for another kind of sample. */
void json_trace_fields(struct json *json, const struct sample *sample);
/* "0x..." */
void json_address(struct json *json, const char *key, uint64_t address);
