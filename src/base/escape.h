/* Writes untrusted names so that they stay text. Valid UTF-8 is kept in every form. */
#pragma once

#include "base/output.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the valid UTF-8 sequence at the start of `text`, or 0. `size` is at least 1. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code_point);
/* `size`, or a little less, so that cutting `text` there splits no character. It reads text[size].
 */
size_t utf8_cut(const char *text, size_t size);
/* Appends a code point; U+FFFD in place of a surrogate, or of a number that is none. */
void utf8_encode(struct output *output, uint32_t code_point);

/* For a terminal or a line of text: control characters, direction overrides and invalid bytes
 * become \xNN. */
void escape_text(struct output *output, const char *text);
void escape_text_bytes(struct output *output, const char *text, size_t size);
/* The same, padded with blanks to `width` columns: on the left, or on the right when negative. */
void escape_text_padded(struct output *output, const char *text, int width);
/* The same, cut or padded on the right to exactly `width` columns. */
void escape_text_fitted(struct output *output, const char *text, size_t width);
/* The columns that escape_text's result takes. */
size_t escaped_width(const char *text);

/* Whether spreadsheets read rows with this separator as CSV. */
bool is_csv_separator(const char *separator);
/* A CSV cell, from text that escape_text has written. It is quoted if it holds a quote or either
 * separator, and a first character that would make a spreadsheet run it becomes \xNN. */
void quote_cell(struct output *output, const char *escaped);
/* escape_text, and then quote_cell. */
void escape_cell(struct output *output, const char *text);

/* A quoted JSON string. Invalid bytes become U+FFFD. `<` is escaped, so that the string is safe
 * inside an HTML script element. */
void escape_json(struct output *output, const char *text, size_t size);
/* XML or HTML text or attribute content, after escape_text's substitutions. */
void escape_xml(struct output *output, const char *text);
