#include "import/remote/address.h"

#include <ctype.h>
#include <strings.h>

#include "base/parse.h"
#include "import/remote/credentials.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define UNRESERVED LETTERS DIGITS "-._~"
#define LONGEST_ADDRESS 16384
#define FORMS "write it as clickhouse+http://HOST:8123 or pyroscope+https://HOST:4040"

bool is_store_address(const char *text)
{
    size_t scheme = strspn(text, LETTERS "+");
    return scheme && after_prefix(text + scheme, "://");
}

void url_encode(struct output *output, const char *text)
{
    for (; *text; text++) {
        if (strchr(UNRESERVED, *text))
            output_char(output, *text);
        else
            output_printf(output, "%%%02X", (unsigned char)*text);
    }
}

/* In place. A plus sign stays one, as in the zone of a time. */
static bool url_decode(char *text)
{
    char *into = text;
    for (const char *from = text; *from; into++) {
        if (*from != '%') {
            *into = *from++;
            continue;
        }
        if (!isxdigit((unsigned char)from[1]) || !isxdigit((unsigned char)from[2]))
            return false;
        *into = (char)strtoul((const char[]){from[1], from[2], '\0'}, NULL, 16);
        if (!*into)
            return false;
        from += 3;
    }
    *into = '\0';
    return true;
}

static bool is_host_and_port(const char *text)
{
    size_t host = strspn(text, UNRESERVED);
    if (*text == '[') {
        host = 1 + strspn(text + 1, DIGITS "abcdefABCDEF:.");
        host = text[host] == ']' ? host + 1 : 0;
    }
    const char *rest = text + host;
    if (!host || *rest != ':')
        return host && !*rest;
    size_t digits = strspn(rest + 1, DIGITS);
    unsigned long port = strtoul(rest + 1, NULL, 10);
    return digits && !rest[1 + digits] && port && port <= UINT16_MAX;
}

static struct error *refuse_credentials(void)
{
    return error_usage("an address takes no user or password, since anyone can read a command "
                       "line; " CREDENTIALS_REMEDY);
}

static struct error *parse_parameters(string_list *parameters, const char *text)
{
    static const char *const secret[] = {"user=", "password=", "token="};
    string_list_split(parameters, text, "&");
    vector_for_each (parameter, parameters) {
        if (!url_decode(*parameter) || !strchr(*parameter, '='))
            return error_usage("the address has a malformed parameter; write them as "
                               "?KEY=VALUE&KEY=VALUE, with %%25 for %% and %%26 for &");
        for (size_t i = 0; i < ARRAY_SIZE(secret); i++) {
            if (!strncasecmp(*parameter, secret[i], strlen(secret[i])))
                return refuse_credentials();
        }
    }
    return NULL;
}

struct error *store_address_parse(struct store_address *address, const char *text)
{
    *address = (struct store_address){0};
    if (strlen(text) > LONGEST_ADDRESS)
        return error_usage("the address is longer than the limit of %d bytes", LONGEST_ADDRESS);
    size_t kind = strspn(text, LETTERS), query = strcspn(text, "?");
    if (memchr(text, '@', query))
        return refuse_credentials();
    const char *host = after_prefix(text + kind, "+http://");
    host = host ?: after_prefix(text + kind, "+https://");
    if (!kind || !host)
        return error_usage("the address does not say what kind of store it is; " FORMS);
    AUTO_FREE char *authority = xstrndup(host, strcspn(host, "/?"));
    if (!is_host_and_port(authority))
        return error_usage("the address has no valid host and port; " FORMS);
    const char *end = host + strlen(authority), *path = end + strspn(end, "/");
    size_t path_size = (size_t)(text + query - path);
    if (strspn(path, UNRESERVED "/%") < path_size)
        return error_usage("the address has a character in its path that must be written as %%XX");
    while (path_size && path[path_size - 1] == '/')
        path_size--;
    address->kind = xstrndup(text, kind);
    address->origin = xstrndup(text + kind + 1, (size_t)(end - text) - kind - 1);
    address->path = xstrndup(path, path_size);
    address->name =
        xasprintf("%s+%s%s%s", address->kind, address->origin, path_size ? "/" : "", address->path);
    return text[query] ? parse_parameters(&address->parameters, text + query + 1) : NULL;
}

void store_address_deinit(struct store_address *address)
{
    free(address->kind);
    free(address->origin);
    free(address->path);
    free(address->name);
    string_list_deinit(&address->parameters);
    *address = (struct store_address){0};
}
