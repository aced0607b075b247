/* Who we are to a store: USER:PASSWORD, or "Bearer TOKEN". */
#pragma once

#include "base/error.h"

#define CREDENTIALS_VARIABLE "STINT_CREDENTIALS"
#define CREDENTIALS_REMEDY                                                                         \
    "put USER:PASSWORD or 'Bearer TOKEN' in the file of --credentials, or in "                     \
    "$" CREDENTIALS_VARIABLE

/* A zeroed one stands for nobody. */
struct credentials {
    char *user;   /* NULL with a token */
    char *secret; /* the password or the token */
};

/* From the file at `path`, or if that is NULL from the environment. */
MUST_CHECK struct error *credentials_load(struct credentials *credentials, const char *path);
/* Writes stars over the secret wherever a server's answer repeats it, plainly or as it was sent. */
void credentials_redact(const struct credentials *credentials, char *text);
void credentials_deinit(struct credentials *credentials);
