#include "import/remote/credentials.h"

#include <errno.h>
#include <strings.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/parse.h"

#define LARGEST_FILE 16384
#define BEARER "Bearer "
#define BASIC "Basic "
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

static bool is_plain_text(const char *text)
{
    for (; *text; text++) {
        if ((unsigned char)*text < ' ')
            return false;
    }
    return true;
}

static bool parse_line(struct credentials *credentials, const char *line)
{
    const char *colon = strchr(line, ':');
    if (!strncasecmp(line, BEARER, strlen(BEARER))) {
        line += strlen(BEARER);
        credentials->secret = xstrdup(line + strspn(line, " "));
    } else if (colon) {
        credentials->user = xstrndup(line, (size_t)(colon - line));
        credentials->secret = xstrdup(colon + 1);
    }
    return credentials->secret && is_plain_text(line);
}

struct error *credentials_load(struct credentials *credentials, const char *path)
{
    *credentials = (struct credentials){0};
    const char *text = getenv(CREDENTIALS_VARIABLE);
    AUTO_FREE char *contents = NULL;
    if (path) {
        CLEANUP(error_destroyp)
        struct error *error = file_read(path, LARGEST_FILE, &contents, NULL);
        /* What was given in place of a path may be the secret itself. */
        if (error)
            return error_advise(
                error_system(error->number ?: EFBIG, "cannot read the file of --credentials"),
                CREDENTIALS_REMEDY);
        text = after_prefix(contents, BYTE_ORDER_MARK) ?: contents;
    } else if (!text || !*text) {
        return NULL;
    }
    CLEANUP(string_list_deinit) string_list lines = {0};
    string_list_split(&lines, text, "\r\n");
    if (lines.count != 1 || !parse_line(credentials, lines.items[0]))
        return error_usage("%s must hold one line in UTF-8: USER:PASSWORD, or 'Bearer TOKEN'",
                           path ? "the file of --credentials" : "$" CREDENTIALS_VARIABLE);
    return NULL;
}

void credentials_redact(const struct credentials *credentials, char *text)
{
    const char *secret = credentials->secret;
    if (!secret)
        return;
    for (char *at = text; credentials->user && (at = strstr(at, BASIC));) {
        at += strlen(BASIC);
        memset(at, '*', strspn(at, BASE64));
    }
    for (char *at = text; *secret && (at = strstr(at, secret)); at += strlen(secret))
        memset(at, '*', strlen(secret));
}

void credentials_deinit(struct credentials *credentials)
{
    free(TAKE(credentials->user));
    free(TAKE(credentials->secret));
}
