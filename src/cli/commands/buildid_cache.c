#include <time.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/parse.h"
#include "cli/options/command.h"
#include "image/store/cache.h"
#include "image/store/cache_entries.h"

#define NS_PER_DAY (86400 * NS_PER_SECOND)

struct age {
    bool is_given;
    uint64_t ns;
};

struct settings {
    string_list added, updated, removed, purged;
    struct age prune;
    bool purge_all, list, force;
    int verbose;
};

#define AT(field) offsetof(struct settings, field)

static struct error *parse_age(void *field, const char *value)
{
    struct age *age = field;
    age->is_given = true;
    return parse_duration(value, NS_PER_DAY, &age->ns)
               ? NULL
               : error_usage("'%s' is not an age such as 90d or 12h", value);
}

static const struct option options[] = {
    {OPTION_WORDS, 'a', "add", "FILE", AT(added), "Store these binaries or debug files, whole."},
    {OPTION_WORDS, 'u', "update", "FILE", AT(updated),
     "The same, even where the cache has a larger file of that build."},
    {OPTION_WORDS, 'r', "remove", "FILE", AT(removed),
     "Remove the builds that these files now are."},
    {OPTION_WORDS, 'p', "purge", "FILE", AT(purged),
     "Remove every build that these paths have had."},
    {OPTION_FLAG, 'P', "purge-all", NULL, AT(purge_all), "Remove every entry."},
    {OPTION_CALLBACK, 0, "prune", "AGE", AT(prune),
     "Remove the entries that 'stint record' has not needed for this long. The default is 30d.",
     parse_age, .implied = "30d", .takes_next_word = true},
    {OPTION_FLAG, 'l', "list", NULL, AT(list), "Print the build id and path of each entry."},
    {OPTION_COUNT, 'v', "verbose", NULL, AT(verbose), "Name each entry that is removed."},
    {OPTION_FLAG, 'f', "force", NULL, AT(force),
     "Has no effect, as stint takes files of any owner here."},
    {0},
};

struct removal {
    const struct settings *settings;
    string_list ids, paths;
    int64_t now;
    struct output messages;
};

static void removal_deinit(struct removal *removal)
{
    string_list_deinit(&removal->ids);
    string_list_deinit(&removal->paths);
    output_deinit(&removal->messages);
}

/* The cache goes by real paths, and the file, or folders above it, may be gone. */
static char *real_path(const char *path)
{
    char *real = realpath(path, NULL);
    AUTO_FREE char *folder = path_folder(path);
    if (real || !strcmp(folder, path) || *path == '[')
        return real ? real : xstrdup(path);
    AUTO_FREE char *above = real_path(folder);
    return xasprintf("%s/%s", strcmp(above, "/") ? above : "", path_base_name(path));
}

static bool add_id_of(string_list *ids, const char *path)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    struct build_id id;
    if (fd < 0 || !build_id_of_file(fd, &id))
        return false;
    char text[BUILD_ID_TEXT_SIZE];
    build_id_format_entry(&id, text);
    string_list_add(ids, text);
    return true;
}

static bool print_entry(void *output, const struct cache_entry *entry)
{
    output_printf(output, "%s ", entry->id);
    escape_text(output, entry->path);
    output_char(output, '\n');
    return false;
}

static bool is_unwanted(void *context, const struct cache_entry *entry)
{
    struct removal *removal = context;
    const struct settings *settings = removal->settings;
    bool goes = settings->purge_all || string_list_contains(&removal->ids, entry->id) ||
                string_list_contains(&removal->paths, entry->path) ||
                (settings->prune.is_given &&
                 removal->now - entry->used >= (int64_t)(settings->prune.ns / NS_PER_SECOND));
    if (goes && settings->verbose) {
        output_string(&removal->messages, "Removing ");
        print_entry(&removal->messages, entry);
    }
    return goes;
}

static struct error *remove_entries(const char *folder, const struct settings *settings)
{
    CLEANUP(removal_deinit)
    struct removal removal = {.settings = settings, .now = time(NULL), .messages = OUTPUT_STDERR};
    vector_for_each (path, &settings->removed) {
        if (!add_id_of(&removal.ids, *path))
            return error_create(
                "cannot read a build id from %s; --purge removes entries by their path", *path);
    }
    vector_for_each (path, &settings->purged) {
        add_id_of(&removal.ids, *path);
        vector_push(&removal.paths, real_path(*path));
    }
    struct error *error = cache_visit(folder, is_unwanted, &removal);
    return error_first(error, output_flush(&removal.messages));
}

static struct error *add_files(const char *folder, const string_list *paths, bool replaces)
{
    vector_for_each (path, paths) {
        AUTO_FREE char *real = real_path(*path);
        TRY(cache_add_named_file(folder, real, replaces));
    }
    return NULL;
}

static struct error *run(void *untyped, UNUSED struct invocation *invocation)
{
    const struct settings *settings = untyped;
    bool removes = settings->removed.count || settings->purged.count || settings->purge_all ||
                   settings->prune.is_given;
    if (!removes && !settings->added.count && !settings->updated.count && !settings->list)
        return error_usage(
            "say what to do, as with --list, --add or --prune; see 'stint buildid-cache --help'");
    AUTO_FREE char *folder = cache_folder_path(NULL);
    if (!folder)
        return error_create(
            "there is no cache, as HOME is not set; name one with 'stint --buildid-dir DIR'");
    if (removes)
        TRY(remove_entries(folder, settings));
    TRY(add_files(folder, &settings->added, false));
    TRY(add_files(folder, &settings->updated, true));
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    if (settings->list)
        TRY(cache_visit(folder, print_entry, &output));
    return output_flush(&output);
}

const struct command buildid_cache_command = {
    .name = "buildid-cache",
    .summary = "List, add to or clear the build-id cache",
    .usage = "[OPTIONS]",
    .description = "Manages ~/.debug, which keeps the binaries that recordings need for their "
                   "names. Lists of files take commas. It removes first, then adds, then lists.",
    .examples =
        (const struct example[]){
            {"stint buildid-cache --add ./program",
             "Keep this build, whatever becomes of the file."},
            {"stint buildid-cache --prune=90d", "Remove what no recording has needed for 90 days."},
            {0},
        },
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .refused =
        (const struct refused_option[]){
            {'k', "kcore"},
            {'M', "missing", "'stint report' names the binaries that it cannot find"},
            {0, "debuginfod", "set DEBUGINFOD_URLS when you report"},
            {0, "target-ns", "copy the file out of the container first"},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .run = run,
};
