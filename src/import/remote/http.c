#include "import/remote/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdatomic.h>

#include "base/file.h"
#include "base/parallel.h"
#include "build_config.h"
#include "import/remote/credentials.h"

#define CONNECT_SECONDS 10L
/* More is read than is quoted, so that no cut hides a secret from the redaction. */
#define LONGEST_IN_MEMORY ((size_t)32 << 10)
#define LONGEST_QUOTE 400

#define CURL_FUNCTIONS(each)                                                                       \
    each(easy_init) each(easy_cleanup) each(easy_setopt) each(easy_perform) each(easy_getinfo)     \
        each(easy_strerror) each(slist_append) each(slist_free_all)

static struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
} curl;

struct http_client {
    CURL *handle;
    struct credentials credentials;
    _Atomic uint64_t deadline;
    char failure[CURL_ERROR_SIZE];
    struct output *answer, complaint;
};

static struct error *load_library(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library)
        return error_create("stores need libcurl: %s; install the package libcurl4", dlerror());
#define FIND(name) curl.name = dlsym(library, "curl_" #name);
    CURL_FUNCTIONS(FIND)
    return NULL;
}

static long status_of(const struct http_client *client)
{
    long status = 0;
    curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(char *data, UNUSED size_t unit, size_t size, void *context)
{
    struct http_client *client = context;
    bool is_wanted = client->answer && status_of(client) / 100 == 2;
    struct output *into = is_wanted ? client->answer : &client->complaint;
    output_bytes(into, data, size);
    return into->failure || (into->fd < 0 && into->size > LONGEST_IN_MEMORY) ? 0 : size;
}

static int is_past_deadline(void *context, UNUSED curl_off_t to_receive, UNUSED curl_off_t received,
                            UNUSED curl_off_t to_send, UNUSED curl_off_t sent)
{
    struct http_client *client = context;
    return monotonic_ns() > client->deadline;
}

/* libcurl keeps a file of authorities between connections only if it has no folder of them too.
 * Reading it again takes 40 ms, as long as all else that a profile costs. */
static void trust(CURL *handle, const char *ca_file)
{
    if (ca_file)
        curl.easy_setopt(handle, CURLOPT_CAINFO, ca_file);
#if LIBCURL_VERSION_NUM >= 0x075700
    else
        curl.easy_getinfo(handle, CURLINFO_CAINFO, &ca_file);
#endif
    if (ca_file)
        curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
}

static void configure(struct http_client *client, const char *ca_file)
{
    CURL *handle = client->handle;
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "stint/" STINT_VERSION);
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl.easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
    curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, client->failure);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, client);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_past_deadline);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, client);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    trust(handle, ca_file);
    const struct credentials *credentials = &client->credentials;
    if (credentials->user) {
        curl.easy_setopt(handle, CURLOPT_USERNAME, credentials->user);
        curl.easy_setopt(handle, CURLOPT_PASSWORD, credentials->secret);
    } else if (credentials->secret) {
        curl.easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl.easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, credentials->secret);
    }
}

struct error *http_client_create(const struct http_options *options, struct http_client **client)
{
    CLEANUP(http_client_destroyp) struct http_client *made = NEW(struct http_client);
    made->complaint = OUTPUT_MEMORY;
    made->deadline = UINT64_MAX;
    TRY(credentials_load(&made->credentials, options->credentials_file));
    int unreadable = options->ca_file ? file_check_access(options->ca_file, R_OK) : 0;
    if (unreadable)
        return error_system(unreadable, "cannot read the certificates in %s", options->ca_file);
    TRY(load_library());
    made->handle = curl.easy_init();
    if (!made->handle)
        return error_create("libcurl cannot start");
    const char *usual = getenv("SSL_CERT_FILE");
    configure(made, options->ca_file ?: usual && *usual ? usual : NULL);
    *client = TAKE(made);
    return NULL;
}

void http_client_destroy(struct http_client *client)
{
    if (client->handle)
        curl.easy_cleanup(client->handle);
    credentials_deinit(&client->credentials);
    output_deinit(&client->complaint);
    free(client);
}

void http_set_deadline(struct http_client *client, uint64_t deadline)
{
    client->deadline = deadline;
}

static struct error *describe_status(struct http_client *client, long status)
{
    AUTO_FREE char *text = output_take_string(&client->complaint);
    credentials_redact(&client->credentials, text);
    text[strcspn(text, "\r\n")] = '\0';
    struct error *error =
        error_create("HTTP status %ld%s%.*s", status, *text ? ": " : "", LONGEST_QUOTE, text);
    if (status == 401 || status == 403)
        return error_advise(error, CREDENTIALS_REMEDY);
    if (status / 100 == 3)
        return error_advise(error, "redirects are not followed, so give the final address");
    return error;
}

static struct error *describe_failure(const struct http_client *client, CURLcode code)
{
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return error_create("it did not answer in time");
    struct error *error =
        error_create("%s", *client->failure ? client->failure : curl.easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return error_advise(error, "use the host name in its certificate, and name a private "
                                   "authority with --ca-file");
    return error_advise(error, "check the address, and that the store runs");
}

struct error *http_perform(struct http_client *client, const struct http_request *request,
                           struct http_outcome *outcome)
{
    CURL *handle = client->handle;
    struct curl_slist *headers = curl.slist_append(NULL, "Expect:");
    headers = curl.slist_append(headers, "Content-Type: application/octet-stream");
    for (size_t i = 0; i < ARRAY_SIZE(request->headers) && request->headers[i]; i++)
        headers = curl.slist_append(headers, request->headers[i]);
    curl.easy_setopt(handle, CURLOPT_URL, request->url);
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)request->patience);
    curl.easy_setopt(handle, CURLOPT_FRESH_CONNECT, (long)request->is_unrepeatable);
    curl.easy_setopt(handle, CURLOPT_FORBID_REUSE, (long)request->is_unrepeatable);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, request->body.data);
    curl.easy_setopt(handle, CURLOPT_HTTPGET, (long)!request->body.data);
    client->answer = request->answer;
    client->complaint.size = 0;
    CURLcode code = curl.easy_perform(handle);
    curl.slist_free_all(headers);

    curl_off_t sent = 0;
    curl.easy_getinfo(handle, CURLINFO_SIZE_UPLOAD_T, &sent);
    *outcome = (struct http_outcome){.status = status_of(client),
                                     .was_sent = sent && (size_t)sent >= request->body.size};
    if (outcome->status >= 300)
        return describe_status(client, outcome->status);
    if (request->answer)
        TRY(output_flush(request->answer));
    /* A success stands even if a body that nobody reads was cut off. */
    bool is_settled = outcome->status / 100 == 2 && !request->answer;
    return code && !is_settled ? describe_failure(client, code) : NULL;
}
