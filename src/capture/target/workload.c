#include "capture/target/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"

/* The signals that stint ignores, or stops ignoring. An exec undoes its handlers. */
static const int changed_signals[] = {SIGPIPE, SIGXFSZ, SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR2};

/* What this process inherited, noted before main can change it. */
static struct {
    sigset_t mask;
    struct sigaction actions[ARRAY_SIZE(changed_signals)];
    struct rlimit files;
} inherited;

__attribute__((constructor)) static void note_inherited_state(void)
{
    sigprocmask(SIG_SETMASK, NULL, &inherited.mask);
    for (size_t i = 0; i < ARRAY_SIZE(changed_signals); i++)
        sigaction(changed_signals[i], NULL, &inherited.actions[i]);
    getrlimit(RLIMIT_NOFILE, &inherited.files);
}

static void restore_inherited_state(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(changed_signals); i++)
        sigaction(changed_signals[i], &inherited.actions[i], NULL);
    sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
    setrlimit(RLIMIT_NOFILE, &inherited.files);
}

static _Noreturn void run_child(char **argv, const struct workload_options *options, int release_fd,
                                int failure_fd)
{
    if (options->stdout_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    restore_inherited_state();
    char go;
    if (read_fully(release_fd, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    if (options->before_exec)
        options->before_exec(options->context);
    execvp(argv[0], argv);
    int cause = errno;
    write_fully(failure_fd, &cause, sizeof cause);
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE);
}

struct error *workload_prepare(struct workload *workload, char **argv,
                               const struct workload_options *options)
{
    *workload = (struct workload){.name = argv[0], .release_fd = -1, .failure_fd = -1};
    /* A socket, because writing to one whose reader has died can be kept from raising SIGPIPE. */
    int release[2], failure[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, release))
        return error_system(errno, "cannot start %s", argv[0]);
    AUTO_CLOSE int our_release = release[0], its_release = release[1];
    if (pipe2(failure, O_CLOEXEC))
        return error_system(errno, "cannot start %s", argv[0]);
    AUTO_CLOSE int our_failure = failure[0], its_failure = failure[1];

    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start %s", argv[0]);
    if (!pid) {
        close(our_release);
        close(our_failure);
        run_child(argv, options ? options : &(struct workload_options){0}, its_release,
                  its_failure);
    }
    workload->pid = pid;
    workload->release_fd = take_fd(&our_release);
    workload->failure_fd = take_fd(&our_failure);
    return NULL;
}

void workload_let_go(struct workload *workload)
{
    if (!workload->pid || workload->released)
        return;
    workload->released = true;
    /* If the child was killed while held, its status says so. */
    send(workload->release_fd, "", 1, MSG_NOSIGNAL);
    closep(&workload->release_fd);
}

struct error *workload_release(struct workload *workload)
{
    if (!workload->pid || workload->failure_fd < 0)
        return NULL;
    workload_let_go(workload);
    int cause;
    bool failed = read_fully(workload->failure_fd, &cause, sizeof cause) == sizeof cause;
    closep(&workload->failure_fd);
    if (!failed)
        return NULL;
    workload_reap(workload, true);
    return error_system(cause, "cannot run %s", workload->name);
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * 1000;
}

void workload_note_end(struct workload *workload, int wait_status)
{
    workload->signal = WIFEXITED(wait_status) ? 0 : WTERMSIG(wait_status);
    workload->status = workload->signal ? 128 + workload->signal : WEXITSTATUS(wait_status);
    workload->reaped = true;
}

bool workload_reap(struct workload *workload, bool block)
{
    while (workload->pid && !workload->reaped) {
        int status;
        struct rusage usage;
        pid_t pid = workload->is_ptraced && !block
                        ? 0
                        : wait4(workload->pid, &status, block ? 0 : WNOHANG, &usage);
        if (!pid)
            return false;
        if (pid < 0) {
            /* With ECHILD, a tracer's own wait has taken the status. */
            workload->reaped = errno != EINTR;
        } else if (WIFEXITED(status) || WIFSIGNALED(status)) {
            workload_note_end(workload, status);
            workload->cpu_time =
                (struct cpu_time){timeval_ns(usage.ru_utime), timeval_ns(usage.ru_stime)};
        }
    }
    return true;
}

void workload_deinit(struct workload *workload)
{
    if (workload->pid && !workload->released) {
        closep(&workload->release_fd);
        closep(&workload->failure_fd);
        if (!workload->reaped)
            kill(workload->pid, SIGKILL);
        workload_reap(workload, true);
    }
    *workload = (struct workload){0};
}
