/* Runs `work` of a library for a while, after printing a line. With -DLIBRARY it is that library.
 *
 *     loader plain|memfd|memfd-closed|moved|reused LIBRARY MILLISECONDS
 *
 * `moved` puts the library's code in anonymous memory at the same address. `reused` unloads it and
 * runs generated code there. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#ifdef LIBRARY

static volatile unsigned sink;

void work(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink = sink * LIBRARY + i;
}

#else

static void *load(const char *how, const char *path)
{
    if (strncmp(how, "memfd", 5))
        return dlopen(path, RTLD_NOW);
    int memory = memfd_create("library", 0);
    char name[40];
    sendfile(memory, open(path, O_RDONLY), NULL, 1 << 30);
    snprintf(name, sizeof name, "/proc/self/fd/%d", memory);
    void *library = dlopen(name, RTLD_NOW);
    if (!strcmp(how, "memfd-closed"))
        close(memory);
    return library;
}

static void replace_page(void *code, const void *contents, size_t size)
{
    char *page = (char *)((uintptr_t)code & -4096);
    mmap(page, 4096, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(size == 4096 ? page : code, contents, size);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
}

int main(int argc, char **argv)
{
    static char copy[4096];
    /* mov $1000000,%eax; dec %eax; jnz; ret */
    static const char generated[] = "\xb8\x40\x42\x0f\x00\xff\xc8\x75\xfc\xc3";
    void *library = argc == 4 ? load(argv[1], argv[2]) : NULL;
    void (*work)(void) = library ? dlsym(library, "work") : NULL;
    if (!work)
        return 1;
    if (!strcmp(argv[1], "moved"))
        replace_page(work, memcpy(copy, (void *)((uintptr_t)work & -4096), 4096), 4096);
    if (!strcmp(argv[1], "reused") && !dlclose(library))
        replace_page(work, generated, sizeof generated);
    puts("ready");
    fflush(stdout);
    while (clock() < atol(argv[3]) * (CLOCKS_PER_SEC / 1000))
        work();
    return 0;
}

#endif
