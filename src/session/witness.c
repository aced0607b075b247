#include "session/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"

#define NAME "signal-witness"
/* Only a witness that has been stopped takes this long. */
#define ANSWER_MS 1000
#define SEEN 0x80

/* Under our name, 'pkill -f stint' would signal both of us, and look like a signal to the group. */
static void take_another_name(void)
{
    prctl(PR_SET_NAME, NAME);
    AUTO_CLOSE int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    char piece[512];
    size_t size = 0;
    for (ssize_t got; (got = read(fd, piece, sizeof piece)) > 0;)
        size += (size_t)got;
    memset(program_invocation_name, 0, size);
    if (size >= sizeof NAME)
        memcpy(program_invocation_name, NAME, sizeof NAME);
}

static _Noreturn void answer_questions(int socket)
{
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    take_another_name();
    for (uint8_t signal; read_fully(STDIN_FILENO, &signal, 1) == 1;) {
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, signal);
        while (sigtimedwait(&asked, NULL, &(struct timespec){0}) > 0)
            signal |= SEEN;
        write_fully(STDIN_FILENO, &signal, 1);
    }
    _exit(EXIT_SUCCESS);
}

struct error *witness_start(struct witness *witness)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_advise(error_system(errno, "cannot watch for signals"), "raise 'ulimit -n'");
    AUTO_CLOSE int ours = ends[0], its = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_advise(error_system(errno, "cannot watch for signals"), "raise 'ulimit -u'");
    if (!pid) {
        close(ours);
        answer_questions(its);
    }
    *witness = (struct witness){.pid = pid, .socket = take_fd(&ours)};
    return NULL;
}

bool witness_saw(const struct witness *witness, int signal)
{
    uint8_t answer = (uint8_t)signal;
    if (send(witness->socket, &answer, 1, MSG_NOSIGNAL) != 1)
        return false;
    /* An answer about another signal is one that came too late for its own question. */
    while (poll(&(struct pollfd){.fd = witness->socket, .events = POLLIN}, 1, ANSWER_MS) > 0 &&
           read(witness->socket, &answer, 1) == 1) {
        if ((answer & ~SEEN) == signal)
            return answer & SEEN;
    }
    return false;
}

void witness_deinit(struct witness *witness)
{
    if (!witness->pid)
        return;
    closep(&witness->socket);
    /* If somebody killed it, a tracer's wait may have taken it, and its id is free. */
    if (!waitpid(witness->pid, NULL, WNOHANG) && !kill(witness->pid, SIGKILL))
        waitpid(witness->pid, NULL, 0);
    witness->pid = 0;
}
