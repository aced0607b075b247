#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/destination.h"
#include "base/escape.h"
#include "base/json.h"
#include "base/parse.h"
#include "cli/options/config_keys.h"
#include "cli/options/help.h"

struct settings {
    bool list, keys, unset, origin, user, json;
};

typedef VECTOR(const struct config_entry *) entry_list;

static struct error *make_parents(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        if (mkdir(folder, 0700) && errno != EEXIST)
            return error_system(errno, "cannot create %s", folder);
    }
    return NULL;
}

/* A NULL value removes the key. */
static void edit(struct config_text *file, const char *key, const char *value)
{
    AUTO_OUTPUT struct output edited = OUTPUT_MEMORY;
    config_text_edit(file, key, value, &edited);
    config_text_deinit(file);
    *file = (struct config_text){0};
    config_text_parse(file, edited.data, edited.size);
}

static struct error *set_key(struct config_text *file, const char *word, struct warnings *warnings)
{
    AUTO_FREE char *key = xstrndup(word, strcspn(word, "="));
    const char *value = word + strlen(key) + 1;
    if (!config_key_is_valid(key))
        return error_usage("'%s' is not a key; one has the form section.name", key);
    if (strchr(value, '\r'))
        return error_usage("the value of %s holds a carriage return", key);
    TRY(config_key_check(key, value));
    if (!config_key_find(key))
        warnings_add(warnings, "config", "%s is one of perf's keys that stint does not use", key);
    edit(file, key, value);
    return NULL;
}

static struct error *unset_key(struct config_text *file, const char *path, const char *key,
                               const struct configuration *configuration)
{
    size_t before = file->lines.count;
    edit(file, key, NULL);
    if (file->lines.count < before)
        return NULL;
    struct error *error = error_create("%s is not set in %s", key, path);
    const struct config_entry *entry = configuration_find(configuration, key);
    return entry ? error_advise(error, "it comes from %s:%u", entry->path, entry->line) : error;
}

/* Makes all the changes or none. */
static struct error *change(const struct settings *settings, struct invocation *invocation)
{
    AUTO_FREE char *path = configuration_own_path();
    if (!path)
        return error_create("there is no place for the file; set HOME or XDG_CONFIG_HOME");
    CLEANUP(config_text_deinit) struct config_text file = {0};
    TRY(configuration_read_file(path, &file));
    for (char **word = invocation->argv; *word; word++) {
        if (settings->unset)
            TRY(unset_key(&file, path, *word, invocation->configuration));
        else if (strchr(*word, '='))
            TRY(set_key(&file, *word, invocation->warnings));
        else
            return error_usage("'%s' has no value; write KEY=VALUE without blanks around =", *word);
    }
    TRY(make_parents(path));
    struct stat old;
    bool exists = !stat(path, &old);
    CLEANUP(destination_deinit) struct destination destination = {0};
    TRY(destination_open(&destination, path, STDOUT_FILENO));
    if (exists && fchmod(destination.output.fd, old.st_mode & 0777) && destination.temporary)
        return error_system(errno, "cannot keep the mode of %s", path);
    output_bytes(&destination.output, file.text, file.size);
    return destination_finish(&destination);
}

static int compare_entries(const void *a, const void *b)
{
    const struct config_entry *first = *(const void *const *)a, *second = *(const void *const *)b;
    int order = config_key_compare(first->key, second->key);
    return order ? order : COMPARE(first, second);
}

/* The entry that wins for each key, sorted by key. */
static void select_all(const struct configuration *configuration, entry_list *selected)
{
    AUTO_VECTOR entry_list all = {0};
    vector_for_each (entry, &configuration->entries)
        vector_push(&all, entry);
    vector_sort(&all, compare_entries);
    for (size_t i = 0; i < all.count; i++) {
        if (i + 1 == all.count || !config_key_equals(all.items[i]->key, all.items[i + 1]->key))
            vector_push(selected, all.items[i]);
    }
}

static struct error *select_named(const struct invocation *invocation, entry_list *selected)
{
    for (char **key = invocation->argv; *key; key++) {
        const struct config_entry *entry = configuration_find(invocation->configuration, *key);
        if (!entry) {
            TRY(config_key_check(*key, NULL));
            return error_create("%s is not set", *key);
        }
        vector_push(selected, entry);
    }
    return NULL;
}

/* As the documentation spells it. */
static const char *usual_name(const char *key)
{
    const struct option *row = config_key_find(key);
    return row && config_key_equals(row->config, key) ? row->config : key;
}

static void print_json(struct output *output, const entry_list *entries, struct warnings *warnings)
{
    struct json json = json_begin_document(output);
    json_begin_array(&json, "entries");
    vector_for_each (entry, entries) {
        json_begin_object(&json, NULL);
        json_string(&json, "key", usual_name((*entry)->key));
        json_string(&json, "value", (*entry)->value);
        json_string(&json, "file", (*entry)->path);
        json_unsigned(&json, "line", (*entry)->line);
        json_bool(&json, "used", config_key_find((*entry)->key) != NULL);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_document(&json, warnings);
}

static void print_text(struct output *output, const entry_list *entries, bool origin)
{
    vector_for_each (entry, entries) {
        if (origin) {
            escape_text(output, (*entry)->path);
            output_printf(output, ":%u\t", (*entry)->line);
        }
        output_printf(output, "%s=", usual_name((*entry)->key));
        escape_text(output, (*entry)->value);
        output_char(output, '\n');
    }
}

static struct error *run(void *data, struct invocation *invocation)
{
    const struct settings *settings = data;
    bool changes = settings->unset;
    for (char **word = invocation->argv; *word; word++)
        changes |= strchr(*word, '=') != NULL;
    if ((settings->list || settings->keys) && invocation->argc)
        return error_usage("--list and --keys take no key");
    if (settings->unset && !invocation->argc)
        return error_usage("--unset needs a key");
    if (settings->json && (changes || settings->keys))
        return error_usage("--json applies only to showing values");
    if (changes)
        return change(settings, invocation);

    AUTO_VECTOR entry_list entries = {0};
    if (invocation->argc)
        TRY(select_named(invocation, &entries));
    else
        select_all(invocation->configuration, &entries);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    if (settings->keys)
        help_write_keys(&output);
    else if (settings->json)
        print_json(&output, &entries, invocation->warnings);
    else
        print_text(&output, &entries, settings->origin);
    return output_flush(&output);
}

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_FLAG, 'l', "list", NULL, AT(list), "Show every key that is set (the default)."},
    {OPTION_FLAG, 0, "show-origin", NULL, AT(origin), "Show each value's file and line."},
    {OPTION_FLAG, 0, "json", NULL, AT(json), "Show the values as JSON."},
    {OPTION_FLAG, 0, "keys", NULL, AT(keys), "Describe the keys that stint uses."},
    {OPTION_FLAG, 0, "unset", NULL, AT(unset), "Remove the keys from stint's file."},
    {OPTION_FLAG, 0, "user", NULL, AT(user), "Use this user's files, as stint always does."},
    {0},
};

const struct command config_command = {
    .name = "config",
    .summary = "Show or set the defaults in the configuration files",
    .usage = "[--list]\nKEY...\nKEY=VALUE...\n--unset KEY...",
    .description =
        "stint reads ~/.perfconfig and then $XDG_CONFIG_HOME/stint/config (by default under "
        "~/.config), which have the same syntax. The second wins over the first, and flags win "
        "over both. Changes go to the second, and keep its comments. If $PERF_CONFIG names a "
        "file, it is the only one.",
    .examples =
        (const struct example[]){
            {"stint config report.children=false", "Sort reports by self time."},
            {"stint config --show-origin", "Show what is set, and where."},
            {0},
        },
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .refused =
        (const struct refused_option[]){
            {0, "system", "set PERF_CONFIG to use a file that is not this user's"},
            {0},
        },
    .operands = OPERANDS_MIXED,
    .settings_size = sizeof(struct settings),
    .run = run,
};
