#include "image/store/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parallel.h"
#include "base/parse.h"
#include "image/store/store.h"

#define SERVERS "DEBUGINFOD_URLS"
#define USUAL_PATIENCE (4 * NS_PER_SECOND)
/* For telling which of several servers it was that kept silent. */
#define SHORT_PATIENCE NS_PER_SECOND

static struct {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*watch)(void *client, int (*watcher)(void *client, long done, long total));
    const char *(*answering_url)(void *client);
    int (*find[2])(void *client, const unsigned char *id, int size, char **path);
} library;

struct query {
    struct image *image;
    struct bytes id;
    enum debuginfod_kind kind;
    uint64_t patience, last_heard;
    long received;
    bool gave_up;
};

/* One query runs at a time, because libdebuginfod takes its servers from the environment. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct query *running;
static bool all_are_silent;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!handle)
        return;
    library.end = dlsym(handle, "debuginfod_end");
    library.watch = dlsym(handle, "debuginfod_set_progressfn");
    library.answering_url = dlsym(handle, "debuginfod_get_url");
    library.find[DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    library.find[DEBUGINFOD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
    /* The newest of these, so the others are there too. */
    if (library.answering_url)
        library.begin = dlsym(handle, "debuginfod_begin");
}

/* Called at least once a second. Ends the query unless it returns 0. */
static int watch_query(void *client, long done, long total)
{
    const struct progress *progress = running->image->store->options.progress;
    const char *name = running->image->key.name;
    bool is_answering = library.answering_url(client) && done > 0;
    if (is_answering && done != running->received) {
        running->received = done;
        running->last_heard = monotonic_ns();
    }
    uint64_t waited = monotonic_ns() - running->last_heard;
    if (is_answering)
        progress_report(progress, "Downloading", name, (uint64_t)done, (uint64_t)MAX(total, 0));
    else if (waited >= SHORT_PATIENCE)
        progress_report(progress, "Asking debuginfod for", name, 0, 0);
    running->gave_up = waited >= running->patience;
    return running->gave_up;
}

static char *cache_folder(void)
{
    const char *home = getenv("HOME") ?: "/", *given = getenv("DEBUGINFOD_CACHE_PATH");
    AUTO_FREE char *old = xasprintf("%s/.debuginfod_client_cache", home);
    if (given || !access(old, F_OK))
        return xstrdup(given ?: old);
    const char *caches = getenv("XDG_CACHE_HOME");
    return caches && *caches ? xasprintf("%s/debuginfod_client", caches)
                             : xasprintf("%s/.cache/debuginfod_client", home);
}

/* libdebuginfod leaves an empty file after a miss, and for ten minutes does not ask again. It takes
 * a query that we ended for a miss too. */
static void forget_miss(const struct query *query)
{
    AUTO_FREE char *folder = cache_folder(), *id = build_id_text(query->id);
    AUTO_FREE char *path = xasprintf(
        "%s/%s/%s", folder, id, query->kind == DEBUGINFOD_DEBUG_FILE ? "debuginfo" : "executable");
    struct stat status;
    if (!lstat(path, &status) && !status.st_size)
        unlink(path);
}

static char *ask(struct query *query, uint64_t patience)
{
    void *client = library.begin();
    char *path = NULL;
    running = query;
    query->last_heard = monotonic_ns();
    query->received = 0;
    query->patience = patience;
    query->gave_up = false;
    if (!client)
        return NULL;
    library.watch(client, watch_query);
    int result = library.find[query->kind](client, query->id.data, (int)query->id.size, &path);
    library.end(client);
    if (result >= 0) {
        close(result);
        return path;
    }
    if (query->gave_up)
        forget_miss(query);
    else if (result != -ENOENT)
        warnings_add(
            query->image->store->warnings, "debuginfod",
            "debuginfod gave no answer (%s) from %s, so names may be missing; check " SERVERS,
            strerror(-result), getenv(SERVERS));
    return NULL;
}

static bool is_silent(struct query *query, const char *server)
{
    setenv(SERVERS, server, true);
    free(ask(query, SHORT_PATIENCE));
    forget_miss(query);
    return query->gave_up;
}

static void drop_silent_servers(struct query *query)
{
    CLEANUP(string_list_deinit) string_list servers = {0}, kept = {0};
    string_list_split(&servers, getenv(SERVERS), " ");
    vector_for_each (server, &servers) {
        if (servers.count > 1 && !is_silent(query, *server))
            string_list_add(&kept, *server);
        else
            warnings_add(query->image->store->warnings, "debuginfod",
                         "the debuginfod server %s did not answer and was not asked again, so "
                         "names may be missing; take it out of " SERVERS
                         ", or set DEBUGINFOD_TIMEOUT to the seconds that it needs",
                         *server);
    }
    /* With none left, queries still find what was downloaded before. */
    all_are_silent = !kept.count;
    AUTO_FREE char *list = string_list_join(all_are_silent ? &servers : &kept, " ");
    setenv(SERVERS, list, true);
}

static char *fetch(struct query *query)
{
    uint64_t patience = USUAL_PATIENCE;
    const char *timeout = getenv("DEBUGINFOD_TIMEOUT");
    if (timeout && (!parse_scaled(timeout, NS_PER_SECOND, &patience) || !patience))
        patience = UINT64_MAX;
    char *path = ask(query, all_are_silent ? 0 : patience);
    if (!query->gave_up || all_are_silent)
        return path;
    drop_silent_servers(query);
    return ask(query, all_are_silent ? 0 : patience);
}

char *debuginfod_fetch(struct image *image, struct bytes id, enum debuginfod_kind kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *servers = getenv(SERVERS);
    if (!servers || !servers[strspn(servers, " ")])
        return NULL;
    pthread_once(&once, load_library);
    if (!library.begin) {
        warnings_add(image->store->warnings, "debuginfod",
                     SERVERS " is set, but libdebuginfod cannot be loaded; install libdebuginfod1");
        return NULL;
    }
    pthread_mutex_lock(&lock);
    char *path = fetch(&(struct query){.image = image, .id = id, .kind = kind});
    running = NULL;
    pthread_mutex_unlock(&lock);
    progress_erase(image->store->options.progress);
    return path;
}
