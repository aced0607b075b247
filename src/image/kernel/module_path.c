#include "image/kernel/module_path.h"

#include "base/file.h"

char *module_name_of_path(const char *path)
{
    const char *base = path_base_name(path), *suffix = strstr(base, ".ko");
    if (base[0] == '[')
        return xstrdup(base);
    char *name = suffix ? xasprintf("[%.*s]", (int)(suffix - base), base) : xstrdup(base);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

/* A line is "kernel/fs/xfs/xfs.ko.xz: DEPENDENCIES". */
char *module_path_find(const char *root, const char *folder, const char *name)
{
    AUTO_FREE char *list = xasprintf("%s%s/modules.dep", root, folder), *line = NULL;
    CLEANUP(fclosep) FILE *file = fopen(list, "re");
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        char *suffix = strstr(line, ".ko");
        if (!suffix)
            continue;
        suffix[strlen(".ko")] = '\0';
        AUTO_FREE char *listed = module_name_of_path(line);
        if (!strcmp(listed, name))
            return xasprintf("%s/%s", folder, line);
    }
    return NULL;
}
