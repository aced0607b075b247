/* Prints the address of its marker's semaphore, and then a dot in each round, until it is killed.
 */
#include <stdio.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

volatile unsigned short armed_tick_semaphore __attribute__((section(".probes")));

__attribute__((noinline, used)) int work(int round)
{
    if (armed_tick_semaphore)
        STAP_PROBE1(armed, tick, round);
    return usleep(10000) + round;
}

int main(void)
{
    setbuf(stdout, NULL);
    printf("%p\n", (void *)&armed_tick_semaphore);
    for (int round = 0;; round = work(round) + 1)
        putchar('.');
}
