#include "cli/process/web_browser.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "base/vector.h"

/* A browser outlives the command, so it gets no hold on the terminal or on a pipe. */
static int spawn_detached(char *const *words)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int failure = posix_spawnp(NULL, words[0], &actions, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

struct error *web_browser_open(const char *path)
{
    /* A whole path cannot be taken for an option. */
    AUTO_FREE char *whole = realpath(path, NULL);
    if (!whole)
        return error_system(errno, "cannot open %s", path);
    const char *chosen = getenv("BROWSER");
    CLEANUP(string_list_deinit) string_list words = {0};
    string_list_split(&words, chosen ? chosen : "", " ");
    if (!words.count)
        string_list_add(&words, "xdg-open");
    string_list_add(&words, whole);
    vector_push(&words, NULL);
    int failure = spawn_detached(words.items);
    if (!failure)
        return NULL;
    return error_advise(error_system(failure, "wrote %s, but cannot run %s", path, words.items[0]),
                        "set BROWSER, or open the file yourself");
}
