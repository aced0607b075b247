/* The address of a profile store: KIND+http[s]://HOST[:PORT][/PATH][?KEY=VALUE&...]. No message
 * repeats an address that was refused, because it may hold a password. */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "base/vector.h"

/* A zeroed one is empty. */
struct store_address {
    char *kind;
    char *origin;           /* such as https://db:8443 */
    char *path;             /* as typed, without the slashes around it; may be empty */
    char *name;             /* all but the parameters, for messages */
    string_list parameters; /* KEY=VALUE, decoded */
};

/* Whether it has a scheme, and so is meant as an address rather than a file. */
bool is_store_address(const char *text);
/* Call store_address_deinit even after an error. */
MUST_CHECK struct error *store_address_parse(struct store_address *address, const char *text);
void store_address_deinit(struct store_address *address);

/* Percent-encodes all but letters, digits and -._~ */
void url_encode(struct output *output, const char *text);
