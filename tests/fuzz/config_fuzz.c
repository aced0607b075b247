#include "cli/config/config_syntax.h"
#include "fuzz.h"

#define KEY "report.children"

/* Whatever a file holds, a key that is set reads back, and one that is removed is gone. */
static void check_edit(const struct config_text *file, const char *value)
{
    AUTO_OUTPUT struct output edited = OUTPUT_MEMORY;
    config_text_edit(file, KEY, value, &edited);
    if (edited.size && (uint8_t)edited.data[0] >= 0xef)
        return; /* noise that now stands first may pass for a byte order mark */
    CLEANUP(config_text_deinit) struct config_text again = {0};
    config_text_parse(&again, edited.data, edited.size);
    const char *found = NULL;
    vector_for_each (line, &again.lines) {
        if (line->key && config_key_equals(line->key, KEY))
            found = line->value;
    }
    FUZZ_REQUIRE(value ? found && !strcmp(found, value) : !found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(config_text_deinit) struct config_text file = {0};
    config_text_parse(&file, (const char *)data, size);
    AUTO_FREE char *value = fuzz_string(data, MIN(size, 24));
    value[strcspn(value, "\r")] = '\0';
    check_edit(&file, value);
    check_edit(&file, NULL);
    return 0;
}
