#include "cli/process/fatal_signals.h"

#include <signal.h>

#include "base/common.h"

void on_fatal_signals(void (*handler)(int number))
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < ARRAY_SIZE(fatal); i++) {
        struct sigaction old;
        if (!sigaction(fatal[i], NULL, &old) && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }
}
