/* Linked into a program, this keeps its process alive until the end of its input. */
#include <stdio.h>

__attribute__((destructor)) static void linger(void)
{
    while (getchar() != EOF)
        continue;
}
