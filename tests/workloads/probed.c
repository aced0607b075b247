/* Calls with known arguments, for probes. Tests find lines by their comments. */
#include <stdio.h>

#if __has_include(<sys/sdt.h>)
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>
#else
#define STAP_PROBE3(provider, name, first, second, third)
#endif

#define KEPT __attribute__((noinline, used))

struct request {
    int id;
    const char *path;
    struct request *next;
    unsigned low : 3, high : 5;
    union {
        int codes[4];
        char label[8];
    };
};

volatile unsigned short probed_tick_semaphore __attribute__((section(".probes")));
volatile long total = 1000;

static inline __attribute__((always_inline)) void account(int amount)
{
    total += amount;
}

KEPT int handle(struct request *request, int weight)
{
    int scaled = weight * 3;
    printf("%d\n", scaled);
    account(scaled); /* after the local */
    printf("%s\n", request->path);
    account(weight);
    return -request->id;
}

int main(void)
{
    struct request last = {.id = 77, .label = "end"};
    for (int i = 1; i <= 3; i++) {
        struct request request = {i, "/index", &last, 5, 17, {{10, 20, -30, 40}}};
        if (handle(&request, i * 10) != -i)
            return 1;
        if (probed_tick_semaphore)
            STAP_PROBE3(probed, tick, -i, 42, total);
    }
    return 0;
}
