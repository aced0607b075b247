/* Spends its time in `inner`, inlined in `middle`, inlined in HOT, and in calls through the PLT.
 * With -DJIT, spends it in generated code instead, which it names in a perf map (argument "map") or
 * in a jitdump, twice over at one address (argument "dump"). */
#define _GNU_SOURCE
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef HOT
#define HOT hot_function
#endif
#define INLINE static inline __attribute__((always_inline))
#define ROUND 2000000
#define CALLS 20000

static volatile unsigned sink;

static int has_run_for(clock_t start)
{
    return clock() - start > CLOCKS_PER_SEC / 8;
}

#ifndef JIT

INLINE void inner(void)
{
    for (unsigned i = 0; i < ROUND; i++)
        sink = sink * 3 + i; /* the hot line */
}

INLINE void middle(void)
{
    inner();
    sink++;
}

static __attribute__((noinline)) void HOT(void)
{
    middle();
    sink++;
}

int main(void)
{
    for (clock_t start = clock(); !has_run_for(start);) {
        HOT();
        for (unsigned i = 0; i < CALLS; i++)
            sink += (unsigned)sched_getcpu();
    }
    return 0;
}

#else

#ifdef __aarch64__
static const uint32_t count_down[] = {0x71000400, 0x54ffffe1, 0xd65f03c0}; /* subs; b.ne; ret */
#else
static const uint8_t count_down[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3}; /* dec; jnz; ret */
#endif

static void spin(void *code)
{
    for (clock_t start = clock(); !has_run_for(start);)
        ((void (*)(unsigned))code)(ROUND);
}

static void announce(FILE *dump, void *code, const char *name, uint64_t index)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    struct {
        uint32_t type, size;
        uint64_t time;
        uint32_t pid, tid;
        uint64_t address, address_again, code_size, index;
    } record = {0,
                sizeof record + strlen(name) + 1 + sizeof count_down,
                now.tv_sec * 1000000000ull + now.tv_nsec,
                getpid(),
                getpid(),
                (uintptr_t)code,
                (uintptr_t)code,
                sizeof count_down,
                index};
    fwrite(&record, sizeof record, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(count_down, sizeof count_down, 1, dump);
    fflush(dump);
}

int main(int argc, char **argv)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, count_down, sizeof count_down);
    __builtin___clear_cache(code, code + sizeof count_down);
    int is_dump = argc > 1 && !strcmp(argv[1], "dump");
    char path[64];
    snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    puts(path);
    FILE *file = fopen(path, "w+");
    if (!file)
        return 1;
    if (is_dump) {
        fwrite((uint32_t[10]){0x4a695444, 1, 40, 0, 0, getpid()}, 40, 1, file);
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
        announce(file, code, "first tenant", 0);
        spin(code);
        announce(file, code, "second tenant", 1);
    } else {
        fprintf(file, "%p 100 older name\n%p 10 generated code\n", code, code);
    }
    spin(code);
    return fclose(file);
}

#endif
