#include "cli/options/store_options.h"

#include "import/remote/credentials.h"

#define HTTP(field) offsetof(struct http_options, field)
#define SELECTION(field) offsetof(struct store_selection, field)

const struct option connection_option_rows[] = {
    {OPTION_STRING, 0, "credentials", "FILE", HTTP(credentials_file),
     "A file with one line for the store: USER:PASSWORD, or Bearer TOKEN. The default is the value "
     "of " CREDENTIALS_VARIABLE "."},
    {OPTION_STRING, 0, "ca-file", "FILE", HTTP(ca_file),
     "Verify the store's certificate by these authorities, in place of the system's."},
    {0},
};

const struct option selection_option_rows[] = {
    {OPTION_STRING, 0, "service", "NAME", SELECTION(service),
     "Of an input such as clickhouse+http://db:8123, only this service."},
    {OPTION_STRING, 0, "since", "TIME", SELECTION(since),
     "Only the store's profiles from this time on: 15m or 2h before now, or a date."},
    {OPTION_STRING, 0, "until", "TIME", SELECTION(until), "Only those before this time."},
    {OPTION_LIST, 0, "label", "KEY=VALUE", SELECTION(labels),
     "Only those with this label, host, comm, cgroup or container. Repeat a key for more values."},
    {OPTION_STRING, 0, "group-by", "KEY", SELECTION(group_by),
     "Show this label of the store, or host, cgroup or container, in place of the command."},
    {0},
};

bool keys_name_hosts(const char *keys)
{
    return keys && strcasestr(keys, "host");
}

bool keys_name_no_code(const char *keys)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    string_list_split(&names, keys ?: "sym", ", ");
    vector_for_each (name, &names) {
        if (strcasecmp(*name, "host") != 0 && strcasecmp(*name, "comm") != 0)
            return false;
    }
    return true;
}
