#include "session/stand_in.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "host/maps.h"

/* So many stack copies fit in a ring. */
#define BURST 32

#if defined(__x86_64__)
/* The kernel single-steps the first instruction and the return, and emulates the tail call that any
 * `way` but 0 leads to. */
void stand_in_call(int way);
__asm__(".pushsection .text\n"
        ".globl stand_in_call\n"
        ".type stand_in_call, @function\n"
        "stand_in_call: .cfi_startproc\n"
        "test %edi, %edi\n jnz 1f\n ret\n"
        "1: jmp 2f\n"
        ".cfi_endproc\n"
        ".size stand_in_call, . - stand_in_call\n"
        "2: ret\n"
        ".popsection");
#else
static __attribute__((noinline)) void stand_in_call(int way)
{
    __asm__ volatile("nop" : : "r"(way));
}
#endif

static _Noreturn void serve(int socket, enum stand_in_work work)
{
    for (char request; read(socket, &request, 1) == 1;) {
        for (int i = 0; i < BURST; i++) {
            if (work == STAND_IN_CALLS)
                stand_in_call(i % 2);
            else
                syscall(SYS_getppid);
        }
        send(socket, &request, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct error *stand_in_start(struct stand_in *stand_in, enum stand_in_work work)
{
    int ends[2], cpu = sched_getcpu();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_system(errno, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start a process");
    if (!pid) {
        close(ours);
        serve(theirs, work);
    }
    *stand_in = (struct stand_in){.pid = pid, .socket = take_fd(&ours), .cpu = cpu};
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    if (sched_setaffinity(pid, sizeof only, &only))
        return error_system(errno, "cannot keep a process on CPU %d", cpu);
    return NULL;
}

bool stand_in_run(const struct stand_in *stand_in)
{
    char answer;
    return send(stand_in->socket, "", 1, MSG_NOSIGNAL) == 1 &&
           read_fully(stand_in->socket, &answer, 1) == 1;
}

void stand_in_deinit(struct stand_in *stand_in)
{
    if (!stand_in->pid)
        return;
    close(stand_in->socket);
    kill(stand_in->pid, SIGKILL);
    while (waitpid(stand_in->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    *stand_in = (struct stand_in){0};
}

char *stand_in_function(void)
{
    uint64_t address = (uintptr_t)stand_in_call, offset = 0;
    CLEANUP(maps_reader_deinit) struct maps_reader maps;
    maps_reader_open(&maps, getpid());
    for (struct maps_line line; !offset && maps_reader_next(&maps, &line);) {
        if (address >= line.from && address < line.until)
            offset = address - line.from + line.offset;
    }
    return xasprintf("/proc/self/exe:0x%" PRIx64, offset);
}
