/* Calls getppid from stacks that are hard to walk. Build it without frame pointers.
 *   deep FRAMES CALLS      that many frames of 230 bytes down
 *   holes CALLS            under a large buffer that is never written
 *   reload ROUNDS A B      from two libraries in turn, which the loader puts at one address
 *   overlay ROUNDS A B     the same, but each is mapped straight over the other
 *   signal CALLS           in a handler on a stack of its own
 *   threads COUNT CALLS    in that many threads at once, half of them under `left`
 * With -DLIBRARY=SIZE it is such a library, whose frame has that size. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

#ifdef LIBRARY

/* The frame is full of return addresses, so the other library's rule would give a wrong caller. */
KEEP long in_library(long (*call)(void), void *decoy)
{
    void *volatile frame[LIBRARY];
    for (int i = 0; i < LIBRARY; i++)
        frame[i] = decoy;
    return call() + (frame[0] != decoy);
}

#else

static volatile long sink;
static long calls;

KEEP static long call_once(void)
{
    return getppid() + sink;
}

KEEP static void call_often(void)
{
    for (long i = 0; i < calls; i++)
        sink = call_once();
}

KEEP static void descend(long frames)
{
    volatile char frame[216];
    frame[0] = (char)frames;
    if (frames > 1)
        descend(frames - 1);
    else
        call_often();
    sink += frame[0];
}

KEEP static void under_buffer(void)
{
    volatile char buffer[300000];
    buffer[0] = 1;
    call_often();
    sink += buffer[0];
}

KEEP static void *return_address(void)
{
    return __builtin_return_address(0);
}

KEEP static void *decoy(void)
{
    void *address = return_address();
    sink++;
    return address;
}

typedef long library_function(long (*call)(void), void *decoy);

KEEP static void use_library(library_function *function)
{
    void *address = decoy();
    for (int i = 0; i < 20; i++) {
        sink = function(call_once, address);
        usleep(2000);
    }
}

static void reload(long rounds, char **paths)
{
    for (long round = 0; round < rounds; round++) {
        void *library = dlopen(paths[round % 2], RTLD_NOW);
        use_library((library_function *)dlsym(library, "in_library"));
        dlclose(library);
    }
}

static void overlay(long rounds, char **paths)
{
    Dl_info info;
    void *function = dlsym(dlopen(paths[0], RTLD_NOW), "in_library");
    dladdr(function, &info);
    uintptr_t page = (uintptr_t)function & -4096ul;
    for (long round = 0; round < rounds; round++) {
        if (mmap((void *)page, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
                 open(paths[round % 2], O_RDONLY),
                 (off_t)(page - (uintptr_t)info.dli_fbase)) == MAP_FAILED)
            exit(1);
        use_library((library_function *)function);
    }
    _exit(0);
}

KEEP static void handler(int number)
{
    sink = call_once() + number;
}

KEEP static void interrupted(void)
{
    sigaltstack(&(stack_t){.ss_sp = calloc(1, 65536), .ss_size = 65536}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    for (long i = 0; i < calls; i++) {
        raise(SIGUSR1);
        usleep(2000);
    }
}

KEEP static void *left(void *unused)
{
    descend(5);
    return unused;
}

KEEP static void *right(void *unused)
{
    descend(5);
    return unused;
}

static void in_threads(long count)
{
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, i % 2 ? right : left, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    long first = atol(argv[2]);
    calls = atol(argv[argc - 1]);
    if (!strcmp(argv[1], "deep"))
        descend(first);
    else if (!strcmp(argv[1], "holes"))
        under_buffer();
    else if (!strcmp(argv[1], "reload"))
        reload(first, argv + 3);
    else if (!strcmp(argv[1], "overlay"))
        overlay(first, argv + 3);
    else if (!strcmp(argv[1], "signal"))
        interrupted();
    else
        in_threads(first);
    return (int)sink * 0;
}

#endif
