/* Writes compact JSON. `key` is NULL for an array's element and for the outermost value. */
#pragma once

#include "base/output.h"
#include "base/warnings.h"

#define JSON_VERSION 1

struct json {
    struct output *output;
    bool needs_comma;
};

/* The frame of every --json result: `version` first and `warnings` last, on one line. */
struct json json_begin_document(struct output *output);
void json_end_document(struct json *json, struct warnings *warnings);

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);
/* NULL gives null. */
void json_string(struct json *json, const char *key, const char *value);
void json_string_bytes(struct json *json, const char *key, const char *value, size_t size);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
/* null when the value is not finite. */
void json_double(struct json *json, const char *key, double value, int decimals);
void json_bool(struct json *json, const char *key, bool value);
