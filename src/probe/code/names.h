/* The names of functions as people type them and stint prints them, and as the kernel takes them.
 */
#pragma once

#include "base/common.h"

/* Whether `name` is what the user's `pattern` means: itself, a glob's match, or for a template
 * its name without the arguments. */
bool probe_name_matches(const char *pattern, const char *name);
/* Whether it has wildcards, other than the characters of a name such as operator* or
 * main.(*T).Get. */
bool probe_name_is_glob(const char *pattern);
/* `text` as a name that the kernel accepts, of at most `longest` bytes, for the caller to free. One
 * that had to be cut ends in a digest of the whole. */
char *probe_identifier(const char *text, size_t longest);

/* The first of the characters in `stops` that is no part of a name, else the end of `text`. Part
 * of a name are "::", an operator's own characters, and whatever is in brackets or quotes or
 * follows a backslash. */
const char *probe_name_end(const char *text, const char *stops);
/* The colon between the two parts of PATH:POINT [ARGUMENT]..., else NULL. Both may hold colons of
 * their own. Unless such a file exists, it goes by their looks. */
const char *probe_path_end(const char *text);
