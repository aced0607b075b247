#include "image/kernel/running.h"

#include <stdio.h>
#include <sys/auxv.h>

#include "base/file.h"

#define LARGEST_MODULE_LIST ((size_t)16 << 20)

struct elf_file *running_vdso_open(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT
    if (!header)
        return NULL;
    /* The section headers come last. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_create((struct mapped_file){{(const uint8_t *)header, size}});
}

/* A line is "NAME SIZE USERS DEPENDANTS STATE 0xADDRESS". */
void running_modules_list(running_module_list *modules)
{
    AUTO_FREE char *text = NULL;
    if (error_discard(file_read("/proc/modules", LARGEST_MODULE_LIST, &text, NULL)))
        return;
    CLEANUP(string_list_deinit) string_list lines = {0};
    string_list_split(&lines, text, "\n");
    vector_for_each (line, &lines) {
        size_t length = strcspn(*line, " ");
        const char *address = strstr(*line, " 0x");
        struct running_module module = {.address = address ? strtoull(address, NULL, 16) : 0,
                                        .size = strtoull(*line + length, NULL, 10)};
        snprintf(module.name, sizeof module.name, "[%.*s]", (int)MIN(length, 64), *line);
        vector_push(modules, module);
    }
}
