#include "import/remote/http.h"

static struct error *refuse(void)
{
    return error_create("this stint was built without libcurl, which stores need; build it with "
                        "-Dcurl=enabled");
}

struct error *http_client_create(UNUSED const struct http_options *options,
                                 UNUSED struct http_client **client)
{
    return refuse();
}

void http_client_destroy(UNUSED struct http_client *client)
{
}

struct error *http_perform(UNUSED struct http_client *client,
                           UNUSED const struct http_request *request,
                           UNUSED struct http_outcome *outcome)
{
    return refuse();
}

void http_set_deadline(UNUSED struct http_client *client, UNUSED uint64_t deadline)
{
}
