/* Allocates 1,000 times 64 bytes for nodes, 10 times 100,000 for buffers, and one zeroed table of
 * 500,000. */
#include <stdlib.h>

static void *volatile block;

static __attribute__((noinline)) void add_nodes(void)
{
    for (int i = 0; i < 1000; i++)
        free(block = malloc(64));
    block = NULL;
}

static __attribute__((noinline)) void read_files(void)
{
    for (int i = 0; i < 10; i++)
        free(block = malloc(100000));
    block = NULL;
}

static __attribute__((noinline)) void make_table(void)
{
    free(block = calloc(62500, 8));
    block = NULL;
}

int main(void)
{
    add_nodes();
    read_files();
    make_table();
    return 0;
}
