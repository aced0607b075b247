/* Loads libraries one after another, and spins in the function `plugged` of each. Then it follows
 * the lines of its input: "close" unloads them all, and each line is answered with "done". With
 * -DPLUGIN it is such a library; with -DBALLAST=BYTES, a large one. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PLUGIN

#ifdef BALLAST
const char ballast[BALLAST] = {1};
#endif

long plugged(long rounds)
{
    volatile long sum = 0;
    for (long i = 0; i < rounds; i++)
        sum += i;
    return sum;
}

#else

int main(int count, char **words)
{
    void **libraries = calloc((size_t)count, sizeof *libraries);
    for (int i = 2; i < count; i++) {
        libraries[i] = dlopen(words[i], RTLD_NOW);
        ((long (*)(long))dlsym(libraries[i], "plugged"))(atol(words[1]));
    }
    printf("%d\n", getpid());
    fflush(stdout);
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        for (int i = 2; !strcmp(line, "close\n") && i < count; i++)
            dlclose(libraries[i]);
        puts("done");
    }
    free(libraries);
    return 0;
}

#endif
