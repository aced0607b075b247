/* Functions that end in every way. `exits MODE` runs one kind, and prints a result that a tool must
 * not change. Each function's number of calls is in its comment. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))

static volatile long sink;

static void nap(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

KEEP int helper(int n)
{
    return sink += n, n;
}

KEEP __attribute__((cold)) void complain(void)
{
    sink++;
}

/* 12 calls, of which 4 fail. */
KEEP int by_switch(int n)
{
    switch (n) {
    case 0:
        return sink += 3, 1;
    case 1:
        return sink ^= 5, -1;
    case 2:
        return sink *= 7, 3;
    case 3:
        return sink -= 9, -2;
    case 4:
        return sink <<= 1, 5;
    case 5:
        return sink |= 64, 6;
    }
    return 0;
}

/* 12 calls, of which 3 fail in its cold part. */
KEEP int with_cold_part(int n)
{
    if (n % 4 == 0) {
        complain();
        complain();
        return -5;
    }
    return helper(n) + 1;
}

/* 12 calls, of which 6 are tail calls. */
KEEP int by_tail_call(int n)
{
    return n % 2 ? helper(-n) : 7;
}

/* 12 calls, all tail calls. */
KEEP int by_pointer(int (*function)(int), int n)
{
    return function(n);
}

/* 12 calls, of which 4 jump through the table of another function's addresses. */
static int (*handlers[])(int) = {helper, abs, helper};
KEEP int by_table(unsigned n)
{
    return n % 3 ? 1 : handlers[n / 4](1);
}

/* 12 calls, whose jumps stay inside. */
KEEP int by_goto(const unsigned char *code)
{
    static const void *const labels[] = {&&stop, &&add, &&twice};
    int value = 0;
    goto *labels[*code++];
add:
    value += 3;
    goto *labels[*code++];
twice:
    value *= 2;
    goto *labels[*code++];
stop:
    return value;
}

/* 12 calls of one instruction. */
KEEP void empty(void)
{
}

#ifdef __x86_64__
/* 12 calls each. by_branch makes a tail call if its argument is less than 5. by_loop goes back to
 * its start as often as its argument says, and then calls the function that it is given. by_lock
 * starts with an instruction that takes no probe. The last reads data that looks like returns. */
int by_branch(int n);
void by_loop(int rounds, void (*then)(void));
void by_lock(volatile long *counter);
int holds_data(void);
#define FUNCTION(name, code)                                                                       \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name             \
            ": .cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", . - " #name                \
            "\n.popsection")
FUNCTION(by_branch, "cmp $5, %edi; jl helper; mov $9, %eax; ret");
FUNCTION(by_loop, "1: dec %edi; jns 1b; push %rax; .cfi_def_cfa_offset 16; call *%rsi; pop %rax;"
                  ".cfi_def_cfa_offset 8; ret");
FUNCTION(by_lock, "lock incq (%rdi); ret");
FUNCTION(holds_data, "mov 1f(%rip), %eax; ret; 1: .long 0xc3c3c3c3");
#endif

static jmp_buf escape;

static void leave(void)
{
    longjmp(escape, 1);
}

static long shapes(void)
{
    long sum = 0;
    for (int i = 0; i < 12; i++) {
        sum += by_switch(i % 6) + with_cold_part(i) + by_tail_call(i) + by_pointer(helper, -i);
        sum += by_table(i) + by_goto((const unsigned char[]){1, 2, 1, 2, 0});
        empty();
#ifdef __x86_64__
        sum += by_branch(i - 2) + holds_data();
        by_loop(i, empty);
        by_lock(&sink);
#endif
    }
    return sum;
}

/* 3 calls that return at once, each after 3 that are left from the same place 100 ms before. */
KEEP void may_jump(int depth, int jumps)
{
    if (depth)
        may_jump(depth - 1, jumps);
    else if (jumps)
        leave();
    sink++;
}

static long jumps(void)
{
    for (volatile int i = 0; i < 6; i++) {
        if (setjmp(escape))
            nap(100);
        else
            may_jump(i % 2 ? 0 : 2, i % 2 == 0);
#ifdef __x86_64__
        if (!setjmp(escape))
            by_loop(3, i % 2 ? empty : leave);
#endif
    }
    return 6;
}

/* 2 outermost calls and 200 inner ones. */
KEEP void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        nap(20);
    sink++;
}

static long recursion(void)
{
    descend(100);
    descend(100);
    return sink;
}

static ucontext_t scheduler, tasks[3];
static long turns[3];

/* 27 calls return, and 3 never do. */
KEEP void yield(int task)
{
    swapcontext(&tasks[task], &scheduler);
    turns[task] += task + 1;
}

static void run_task(int task)
{
    for (;;)
        yield(task);
}

static long coroutines(void)
{
    for (int i = 0; i < 3; i++) {
        getcontext(&tasks[i]);
        tasks[i].uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
        makecontext(&tasks[i], (void (*)(void))run_task, 1, i);
    }
    for (int i = 0; i < 30; i++)
        swapcontext(&scheduler, &tasks[i % 3]);
    return turns[0] * 10000 + turns[1] * 100 + turns[2];
}

static void *idle(void *unused)
{
    return unused;
}

/* 150 calls of helper, among children and threads. */
static long children(void)
{
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        helper(1);
        if (i % 2) {
            pthread_create(&thread, NULL, idle, NULL);
            pthread_join(thread, NULL);
        } else if (fork()) {
            wait(NULL);
        } else {
            _exit(!helper(1));
        }
    }
    return sink;
}

/* 1 call. */
KEEP void sleeper(void)
{
    nap(50);
    sink++;
}

/* 5,000 calls of helper. */
static long costs(void)
{
    for (int i = 0; i < 5000; i++)
        helper(getppid() > 0);
    sleeper();
    return sink;
}

/* Calls helper until it is killed. */
static long forever(void)
{
    printf("%p\n", (void *)helper);
    for (fflush(stdout);; nap(1))
        helper(1);
    return 0;
}

/* 1 call, beside inlined ones. */
long partly_inlined(long n)
{
    return sink += n;
}

static long inlining(void)
{
    long (*volatile whole)(long) = partly_inlined;
    return partly_inlined(sink + 2) + whole(3);
}

static long next_symbol(void)
{
    return dlsym(RTLD_NEXT, "puts") == dlsym(RTLD_DEFAULT, "puts");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        long (*run)(void);
    } modes[] = {{"shapes", shapes},         {"jumps", jumps},       {"recursion", recursion},
                 {"coroutines", coroutines}, {"children", children}, {"costs", costs},
                 {"forever", forever},       {"inlining", inlining}, {"next", next_symbol}};
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
        if (!strcmp(argv[1], modes[i].name))
            printf("result %ld\n", modes[i].run());
    }
    return 0;
}
