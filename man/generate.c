/* Usage: generate man|bash|fish|zsh FIXED_PART OUTPUT */
#include "generate.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/destination.h"
#include "base/file.h"
#include "cli/process/diagnostic.h"

static const struct {
    const char *name;
    void (*write)(struct output *output, const char *fixed);
} shells[] = {{"bash", write_bash}, {"fish", write_fish}, {"zsh", write_zsh}};

static struct error *generate_pages(const char *fixed, const char *folder)
{
    if (mkdir(folder, 0777) && errno != EEXIST)
        return error_system(errno, "cannot create %s", folder);
    AUTO_VECTOR command_list list = all_commands();
    vector_for_each (command, &list) {
        AUTO_FREE char *name = page_name(*command);
        AUTO_FREE char *path = xasprintf("%s/%s.1", folder, name);
        CLEANUP(destination_deinit) struct destination page = {0};
        TRY(destination_open(&page, path, STDOUT_FILENO));
        write_page(&page.output, *command, fixed);
        TRY(destination_finish(&page));
    }
    return NULL;
}

static struct error *generate(const char *kind, const char *fixed_path, const char *path)
{
    AUTO_FREE char *fixed = NULL;
    TRY(file_read(fixed_path, 1 << 20, &fixed, NULL));
    if (!strcmp(kind, "man"))
        return generate_pages(fixed, path);
    for (size_t i = 0; i < ARRAY_SIZE(shells); i++) {
        if (strcmp(kind, shells[i].name) != 0)
            continue;
        CLEANUP(destination_deinit) struct destination script = {0};
        TRY(destination_open(&script, path, STDOUT_FILENO));
        shells[i].write(&script.output, fixed);
        return destination_finish(&script);
    }
    return error_usage("unknown kind '%s'", kind);
}

int main(int argc, char **argv)
{
    CLEANUP(error_destroyp)
    struct error *error = argc == 4 ? generate(argv[1], argv[2], argv[3])
                                    : error_usage("expected KIND FIXED_PART OUTPUT");
    if (error)
        diagnostic_print("%s", error->message);
    return error != NULL;
}
