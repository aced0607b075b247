#include "cli/config/configuration.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"

#define MOST_FILE_BYTES (1 << 20)
#define MOST_PROBLEMS 20

static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *configuration_own_path(void)
{
    const char *only = environment("PERF_CONFIG"), *folder = environment("XDG_CONFIG_HOME"),
               *home = environment("HOME");
    if (only)
        return xstrdup(only);
    if (folder && *folder == '/')
        return xasprintf("%s/stint/config", folder);
    return home ? xasprintf("%s/.config/stint/config", home) : NULL;
}

struct error *configuration_read_file(const char *path, struct config_text *file)
{
    AUTO_FREE char *data = NULL;
    size_t size = 0;
    struct stat status;
    if (stat(path, &status)) {
        /* EACCES: HOME still names the folder of the user who dropped privilege. */
        if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
            return error_system(errno, "cannot read %s", path);
    } else if (status.st_uid != 0 && status.st_uid != geteuid()) {
        /* Under sudo, its core.pager would run as root. */
        return error_create("%s is ignored, because it belongs to another user (uid %u)", path,
                            status.st_uid);
    } else {
        TRY(file_read(path, MOST_FILE_BYTES, &data, &size));
    }
    config_text_parse(file, data, size);
    return NULL;
}

static const char *expand_home(struct arena *arena, const char *value)
{
    const char *home = environment("HOME"), *in_home = after_prefix(value, "~/");
    return home && in_home ? arena_printf(arena, "%s/%s", home, in_home)
                           : arena_string(arena, value);
}

static void load_file(struct configuration *configuration, const char *path, config_check *check,
                      struct warnings *warnings)
{
    CLEANUP(config_text_deinit) struct config_text file = {0};
    CLEANUP(error_destroyp) struct error *unreadable = configuration_read_file(path, &file);
    if (unreadable)
        warnings_add(warnings, "config", "%s", unreadable->message);
    struct arena *arena = &configuration->arena;
    const char *kept_path = file.lines.count ? arena_string(arena, path) : NULL;
    size_t problems = 0;
    vector_for_each (line, &file.lines) {
        const char *value = line->value;
        CLEANUP(error_destroyp)
        struct error *error =
            line->problem ? error_create("%s", line->problem) : check(line->key, &value);
        if (!error)
            vector_push(&configuration->entries,
                        (struct config_entry){arena_string(arena, line->key),
                                              expand_home(arena, value), kept_path, line->number});
        else if (++problems <= MOST_PROBLEMS)
            warnings_add(warnings, "config", "%s:%u is ignored: %s", path, line->number,
                         error->message);
    }
    if (problems > MOST_PROBLEMS)
        warnings_add(warnings, "config", "%s has %zu more lines that are ignored", path,
                     problems - MOST_PROBLEMS);
}

void configuration_load(struct configuration *configuration, config_check *check,
                        struct warnings *warnings)
{
    const char *home = environment("HOME");
    if (home && !environment("PERF_CONFIG")) {
        AUTO_FREE char *perfs = xasprintf("%s/.perfconfig", home);
        load_file(configuration, perfs, check, warnings);
    }
    AUTO_FREE char *own = configuration_own_path();
    if (own)
        load_file(configuration, own, check, warnings);
}

void configuration_deinit(struct configuration *configuration)
{
    vector_deinit(&configuration->entries);
    arena_deinit(&configuration->arena);
}

/* COMMAND.call-graph is perf's name for one command's call-graph.record-mode. */
static bool stands_for(const struct configuration *configuration, const char *written,
                       const char *key)
{
    const char *rest =
        configuration->command ? after_prefix(written, configuration->command) : NULL;
    if (rest && config_key_equals(rest, ".call-graph") && !strcmp(key, "call-graph.record-mode"))
        return true;
    return config_key_equals(written, key);
}

const struct config_entry *configuration_find(const struct configuration *configuration,
                                              const char *key)
{
    for (size_t i = configuration->entries.count; i--;) {
        if (stands_for(configuration, configuration->entries.items[i].key, key))
            return &configuration->entries.items[i];
    }
    return NULL;
}

const char *configuration_string(const struct configuration *configuration, const char *key,
                                 const char *fallback)
{
    const struct config_entry *entry = configuration_find(configuration, key);
    return entry ? entry->value : fallback;
}

bool configuration_boolean(const struct configuration *configuration, const char *key,
                           bool fallback)
{
    bool value;
    return parse_boolean(configuration_string(configuration, key, ""), &value) ? value : fallback;
}

uint64_t configuration_unsigned(const struct configuration *configuration, const char *key,
                                uint64_t fallback)
{
    uint64_t value;
    return parse_unsigned(configuration_string(configuration, key, ""), &value) ? value : fallback;
}

double configuration_decimal(const struct configuration *configuration, const char *key,
                             double fallback)
{
    double value;
    return parse_decimal(configuration_string(configuration, key, ""), &value) ? value : fallback;
}
