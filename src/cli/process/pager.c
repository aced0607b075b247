#include "cli/process/pager.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/parse.h"
#include "cli/process/fatal_signals.h"

/* A signal handler needs it. */
static volatile pid_t pager_pid;

void pager_finish(void)
{
    if (!pager_pid)
        return;
    close(STDOUT_FILENO);
    while (waitpid(pager_pid, NULL, 0) < 0 && errno == EINTR) {
    }
    pager_pid = 0;
}

/* If stint ended first, the shell and the pager would both be reading the terminal. */
static void finish_and_die(int number)
{
    pager_finish();
    raise(number);
}

/* 0 or an errno. A plain command starts without a shell, so that we learn if it does not exist. */
static int spawn(const char *command, int input, pid_t *pid)
{
    CLEANUP(string_list_deinit) string_list words = {0};
    if (strpbrk(command, "|&;<>()$`\\\"'*?[#~=\n")) {
        string_list_split(&words, "/bin/sh -c", " ");
        string_list_add(&words, command);
    } else {
        string_list_split(&words, command, " \t");
    }
    if (!words.count)
        return ENOENT;
    vector_push(&words, NULL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    int failure = posix_spawnp(pid, words.items[0], &actions, NULL, words.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool pager_wanted(const struct invocation *invocation)
{
    const char *name = invocation->configuration->command;
    AUTO_FREE char *key = xasprintf("pager.%.*s", (int)strcspn(name, " "), name);
    return choice_or(invocation->paginate,
                     configuration_boolean(invocation->configuration, key, true));
}

/* NULL if the user has not chosen one. */
static const char *chosen_pager(const struct invocation *invocation)
{
    const char *chosen = getenv("PERF_PAGER");
    return chosen ? chosen
                  : configuration_string(invocation->configuration, "core.pager", getenv("PAGER"));
}

void pager_start(struct invocation *invocation)
{
    if (!isatty(STDOUT_FILENO) || !pager_wanted(invocation))
        return;
    const char *chosen = chosen_pager(invocation);
    int ends[2];
    if ((chosen && (!*chosen || !strcmp(chosen, "cat"))) || pipe2(ends, O_CLOEXEC))
        return;
    AUTO_CLOSE int reading = ends[0];
    AUTO_CLOSE int writing = ends[1];
    /* Leave if it fits one screen, pass colour, do not fold lines, and keep the text afterwards. */
    setenv("LESS", "FRSX", false);
    pid_t pid;
    int failure = spawn(chosen ? chosen : "pager", reading, &pid);
    if (failure && chosen)
        warnings_add(invocation->warnings, "pager", "cannot start the pager '%s': %s", chosen,
                     strerror(failure));
    if (failure && (chosen || spawn("less", reading, &pid)))
        return;
    pager_pid = pid;
    on_fatal_signals(finish_and_die);
    dup2(writing, STDOUT_FILENO);
}

static bool terminal_takes_colour(void)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !(refusal && *refusal) && terminal && strcmp(terminal, "dumb") != 0 &&
           (pager_pid || isatty(STDOUT_FILENO));
}

bool colour_wanted(const struct invocation *invocation)
{
    const char *mode = configuration_string(invocation->configuration, "color.ui", "auto");
    if (!strcmp(mode, "always"))
        return true;
    bool on = strcmp(mode, "never") != 0, said;
    if (parse_boolean(mode, &said))
        on = said;
    return on && terminal_takes_colour();
}

bool colour_chosen(enum colour_choice choice, const struct invocation *invocation)
{
    if (choice == COLOUR_CONFIGURED)
        return colour_wanted(invocation);
    return choice == COLOUR_ALWAYS || (choice == COLOUR_AUTO && terminal_takes_colour());
}
