/* System calls with known answers. Usage: calls SCENE [ARGUMENT]; each scene is a function below.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *argument;

static void repeat_getppid(long count)
{
    while (count--)
        syscall(SYS_getppid);
}

static void sleep_ms(long ms)
{
    syscall(SYS_nanosleep, &(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

/* One of each kind of argument. */
static void decode(void)
{
    int file = openat(AT_FDCWD, "a \"b\"\n", O_WRONLY | O_CREAT | O_CLOEXEC, 0640);
    lseek(file, 7, SEEK_END);
    close(file);
    openat(AT_FDCWD, "/no/such/file", O_RDONLY | O_DIRECTORY);
    kill(getpid(), SIGWINCH);

    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    bind(server, &address, sizeof address);
    getsockname(server, &address, &(socklen_t){sizeof address});
    printf("%d\n", ntohs(address.sin_port));
    connect(socket(AF_UNIX, SOCK_DGRAM, 0), &(struct sockaddr_un){AF_UNIX, "absent"},
            sizeof(struct sockaddr_un));

    /* A path in a page that is not present when the call begins. */
    int memory = memfd_create("path", 0);
    dprintf(memory, "untouched");
    unlinkat(AT_FDCWD, mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, memory, 0), 0);
    static char long_path[2001];
    mkdirat(AT_FDCWD, memset(long_path, 'x', sizeof long_path - 1), 0700);
}

static void *block(void *tid)
{
    int ends[2];
    char byte;
    prctl(PR_SET_NAME, "blocked");
    *(volatile pid_t *)tid = gettid();
    if (pipe(ends) || read(ends[0], &byte, 1))
        abort();
    return NULL;
}

static int sleeps_in_pipe(pid_t tid)
{
    char path[64], place[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/wchan", tid);
    int file = open(path, O_RDONLY);
    return read(file, place, sizeof place - 1) > 0 && !close(file) && strstr(place, "pipe");
}

/* Exits while its thread "blocked" is inside read. */
static void abandon(void)
{
    static volatile pid_t tid;
    pthread_t thread;
    pthread_create(&thread, NULL, block, (void *)&tid);
    for (int i = 0; i < 2000 && !(tid && sleeps_in_pipe(tid)); i++)
        sleep_ms(1);
}

/* ARGUMENT children, one after the other, that each call getppid three times. */
static void forks(void)
{
    for (long i = atol(argument); i--; wait(NULL)) {
        if (!fork()) {
            repeat_getppid(3);
            _exit(0);
        }
    }
}

static void *exec_storm(void *program)
{
    execl(program, program, "1", "5", NULL);
    abort();
}

/* A thread other than the leader runs "ARGUMENT 1 5". */
static void thread_exec(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, exec_storm, (void *)argument);
    pthread_join(thread, NULL);
}

/* Nine sleeps of 1 ms and one of 200 ms, each after 10 calls of getppid. Then it waits for the end
 * of its input. */
static void sleeps(void)
{
    for (int i = 0; i < 10; i++) {
        repeat_getppid(10);
        sleep_ms(i == 5 ? 200 : 1);
    }
    while (getchar() != EOF)
        continue;
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* 2,000 page faults, 100 ms on a CPU, and 300 ms off it. The file "awake" gets the nanoseconds that
 * passed before the sleep. */
static void usage(void)
{
    int awake = creat("awake", 0600);
    long long start = now_ns();
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, 2000 * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, 2000 * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < 2000; i++)
        memory[i * page] = 1;
    while (clock() < CLOCKS_PER_SEC / 10) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    }
    dprintf(awake, "%lld\n", now_ns() - start);
    sleep_ms(300);
}

/* Calls getppid 100 times for each byte of its input, and echoes the byte. */
static void serve(void)
{
    for (char byte; read(0, &byte, 1) == 1;) {
        repeat_getppid(100);
        if (write(1, &byte, 1) != 1)
            abort();
    }
}

/* Five i386 getpid calls, whose number is x86-64's writev. */
static void int80(void)
{
#ifdef __x86_64__
    for (long i = 0, result; i < 5; i++)
        __asm__ volatile("int $0x80" : "=a"(result) : "a"(20) : "r8", "r9", "r10", "r11", "memory");
#endif
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {
        {"decode", decode}, {"abandon", abandon}, {"forks", forks}, {"thread_exec", thread_exec},
        {"sleeps", sleeps}, {"usage", usage},     {"serve", serve}, {"int80", int80},
    };
    argument = argv[argc - 1];
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (!strcmp(scenes[i].name, argv[1])) {
            scenes[i].run();
            return 0;
        }
    }
    return 2;
}
