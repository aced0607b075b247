/* HTTP and TLS, through libcurl. Certificates are always verified, and redirects are never
 * followed. One thread at a time. */
#pragma once

#include "base/output.h"

/* Strings are borrowed; NULL is the default. */
struct http_options {
    const char *credentials_file; /* else they come from the environment */
    const char *ca_file;          /* in place of the system's authorities */
};

struct http_request {
    const char *url;
    struct bytes body; /* without one it is a GET */
    const char *headers[2];
    unsigned patience; /* the seconds of silence after which it fails */
    /* The server must not get it twice, as it could if a kept connection broke. */
    bool is_unrepeatable;
    struct output *answer; /* gets the body of a success, of up to 32 KB in memory; may be NULL */
};

struct http_outcome {
    long status;   /* 0 without an answer */
    bool was_sent; /* the whole body has left us */
};

struct http_client;

MUST_CHECK struct error *http_client_create(const struct http_options *options,
                                            struct http_client **client);
void http_client_destroy(struct http_client *client);
DEFINE_DESTROYP(http_client)

/* An error unless the status is 2xx. It quotes the server, and holds no secret. */
MUST_CHECK struct error *http_perform(struct http_client *client,
                                      const struct http_request *request,
                                      struct http_outcome *outcome);
/* On any thread: requests fail once CLOCK_MONOTONIC passes this. */
void http_set_deadline(struct http_client *client, uint64_t deadline);
