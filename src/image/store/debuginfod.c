#include "image/store/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

static struct {
    void *(*begin)(void);
    void (*end)(void *client);
    int (*find[2])(void *client, const unsigned char *id, int size, char **path);
} library;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!handle)
        return;
    library.end = dlsym(handle, "debuginfod_end");
    library.find[DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    library.find[DEBUGINFOD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
    if (library.end && library.find[DEBUGINFOD_DEBUG_FILE] && library.find[DEBUGINFOD_EXECUTABLE])
        library.begin = dlsym(handle, "debuginfod_begin");
}

char *debuginfod_fetch(const struct build_id *id, enum debuginfod_kind kind,
                       struct warnings *warnings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[strspn(servers, " ")])
        return NULL;
    pthread_once(&once, load_library);
    void *client = library.begin ? library.begin() : NULL;
    if (!client) {
        warnings_add(warnings, "debuginfod",
                     "DEBUGINFOD_URLS is set, but libdebuginfod cannot be loaded; install "
                     "libdebuginfod1");
        return NULL;
    }
    char *path = NULL;
    int result = library.find[kind](client, id->bytes, id->size, &path);
    library.end(client);
    if (result >= 0) {
        close(result);
        return path;
    }
    if (result != -ENOENT)
        warnings_add(warnings, "debuginfod",
                     "debuginfod gave no answer (%s), so names may be missing; check "
                     "DEBUGINFOD_URLS",
                     strerror(-result));
    return NULL;
}
