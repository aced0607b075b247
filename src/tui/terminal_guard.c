#include "tui/terminal_guard.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/file.h"
#include "image/mapped_file.h"

#define MOST_WITHHELD ((off_t)64 << 10)
#define STANDARD_DESCRIPTORS 3

static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP, SIGABRT,
                                    SIGBUS,  SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,
                                    SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ, SIGSYS};

/* Signal handlers have no other way to find it. */
static struct {
    atomic_bool held;
    pid_t owner;
    int display, withheld;
    int originals[STANDARD_DESCRIPTORS];
    struct termios modes;
    char farewell[256];
    struct sigaction previous[ARRAY_SIZE(fatal_signals)];
} guard;

static off_t withheld_size(void)
{
    struct stat status;
    return fstat(guard.withheld, &status) ? 0 : status.st_size;
}

static void print_withheld(void)
{
    static const char cut[] = "stint: only the end of the command's output was kept\n";
    /* What the workload left running must not fill memory that nobody reads. */
    fcntl(guard.withheld, F_ADD_SEALS, F_SEAL_GROW);
    off_t end = withheld_size(), at = MAX(end - MOST_WITHHELD, 0);
    if (at)
        write_fully(guard.display, cut, sizeof cut - 1);
    char piece[1024];
    for (ssize_t size; at < end && (size = pread(guard.withheld, piece, sizeof piece, at)) > 0;
         at += size)
        write_fully(guard.display, piece, (size_t)size);
}

static void give_back_descriptors(void)
{
    for (int fd = 0; fd < STANDARD_DESCRIPTORS; fd++) {
        if (guard.originals[fd] >= 0)
            dup2(guard.originals[fd], fd);
        closep(&guard.originals[fd]);
    }
    print_withheld();
    closep(&guard.withheld);
}

/* Async-signal-safe, which endwin is not. */
static void rescue(void)
{
    if (guard.owner != getpid() || !atomic_exchange(&guard.held, false))
        return;
    /* A view's thread may still be drawing. */
    int drawing = guard.display, nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    guard.display = dup(drawing);
    dup2(nowhere, drawing);
    /* A stopped job has given the terminal back already, and it is now someone else's. */
    pid_t foreground = tcgetpgrp(guard.display);
    if (foreground < 0 || foreground == getpgrp()) {
        write_fully(guard.display, guard.farewell, strlen(guard.farewell));
        tcsetattr(guard.display, TCSANOW, &guard.modes);
    }
    give_back_descriptors();
}

static void die(int number, siginfo_t *cause, UNUSED void *context)
{
    if (mapped_files_mend(cause))
        return;
    rescue();
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        if (fatal_signals[i] == number)
            sigaction(number, &guard.previous[i], NULL);
    }
    raise(number);
}

static void catch_fatal_signals(void)
{
    static char spare_stack[64 << 10];
    stack_t present;
    if (!sigaltstack(NULL, &present) && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    struct sigaction action = {.sa_sigaction = die, .sa_flags = SA_ONSTACK | SA_SIGINFO};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &guard.previous[i]);
        if (guard.previous[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
    }
}

static void divert_descriptors(void)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    guard.withheld = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    fcntl(guard.withheld, F_SETFL, O_APPEND);
    for (int fd = 0; fd < STANDARD_DESCRIPTORS; fd++) {
        int substitute = fd == STDIN_FILENO ? nothing : guard.withheld;
        bool diverts = substitute >= 0 && isatty(fd);
        guard.originals[fd] = diverts ? fcntl(fd, F_DUPFD_CLOEXEC, STANDARD_DESCRIPTORS) : -1;
        if (guard.originals[fd] >= 0)
            dup2(substitute, fd);
    }
}

void terminal_guard_begin(int display, const char *farewell)
{
    if (!guard.owner)
        atexit(rescue);
    guard.owner = getpid();
    guard.display = display;
    snprintf(guard.farewell, sizeof guard.farewell, "%s", farewell);
    tcgetattr(display, &guard.modes);
    divert_descriptors();
    guard.held = true;
    catch_fatal_signals();
}

void terminal_guard_end(void)
{
    if (atomic_exchange(&guard.held, false))
        give_back_descriptors();
    /* A handler that was installed meanwhile stays. */
    for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++) {
        struct sigaction present;
        if (!sigaction(fatal_signals[i], NULL, &present) && present.sa_sigaction == die)
            sigaction(fatal_signals[i], &guard.previous[i], NULL);
    }
}

void terminal_guard_trim(void)
{
    off_t excess = withheld_size() - MOST_WITHHELD;
    if (excess > 0)
        fallocate(guard.withheld, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, excess);
}

void terminal_guard_withheld(struct output *text)
{
    off_t start = MAX(withheld_size() - MOST_WITHHELD, 0);
    ssize_t size =
        pread_fully(guard.withheld, output_reserve(text, MOST_WITHHELD), MOST_WITHHELD, start);
    text->size += (size_t)MAX(size, 0);
}
