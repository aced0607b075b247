#include "base/json.h"

#include <math.h>

#include "base/escape.h"

static struct output *begin_value(struct json *json, const char *key)
{
    if (json->needs_comma)
        output_char(json->output, ',');
    json->needs_comma = true;
    if (key) {
        escape_json(json->output, key, strlen(key));
        output_char(json->output, ':');
    }
    return json->output;
}

static void open_bracket(struct json *json, const char *key, char bracket)
{
    output_char(begin_value(json, key), bracket);
    json->needs_comma = false;
}

static void close_bracket(struct json *json, char bracket)
{
    output_char(json->output, bracket);
    json->needs_comma = true;
}

void json_begin_object(struct json *json, const char *key)
{
    open_bracket(json, key, '{');
}

void json_end_object(struct json *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    open_bracket(json, key, '[');
}

void json_end_array(struct json *json)
{
    close_bracket(json, ']');
}

void json_string_bytes(struct json *json, const char *key, const char *value, size_t size)
{
    escape_json(begin_value(json, key), value, size);
}

void json_string(struct json *json, const char *key, const char *value)
{
    if (value)
        json_string_bytes(json, key, value, strlen(value));
    else
        output_string(begin_value(json, key), "null");
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    output_unsigned(begin_value(json, key), value, 0);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    output_signed(begin_value(json, key), value, 0);
}

void json_double(struct json *json, const char *key, double value, int decimals)
{
    if (isfinite(value))
        output_printf(begin_value(json, key), "%.*f", decimals, value);
    else
        json_string(json, key, NULL);
}

void json_bool(struct json *json, const char *key, bool value)
{
    output_string(begin_value(json, key), value ? "true" : "false");
}

struct json json_begin_document(struct output *output)
{
    struct json json = {output, false};
    json_begin_object(&json, NULL);
    json_unsigned(&json, "version", JSON_VERSION);
    return json;
}

void json_end_document(struct json *json, struct warnings *warnings)
{
    warnings_sort(warnings);
    json_begin_array(json, "warnings");
    vector_for_each (warning, &warnings->list) {
        json_begin_object(json, NULL);
        json_string(json, "code", warning->code);
        json_string(json, "message", warning->message);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
    output_char(json->output, '\n');
}
