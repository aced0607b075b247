/* Runs a fuzz target without libFuzzer: on each seed in a folder, and on some cut and altered
 * copies of it, which are the same in every run. */
#include <stdio.h>

#include "base/hash.h"
#include "fuzz.h"

#define MOST_SEED_BYTES (1 << 20)
#define ALTERED_COPIES 32

/* The copy has the exact size, so that a sanitizer sees a read past its end. */
static void run_copy(const char *data, size_t size, uint64_t alteration)
{
    AUTO_FREE uint8_t *copy = xmemdup(data, size);
    if (alteration && size)
        copy[alteration % size] = (uint8_t)(alteration >> 56);
    LLVMFuzzerTestOneInput(copy, size);
}

static struct error *replay_seed(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_FREE char *data = NULL;
    size_t size;
    TRY(file_read(path, MOST_SEED_BYTES, &data, &size));
    fprintf(stderr, "%s\n", path);
    run_copy(data, size, 0);
    for (uint64_t i = 0; i < ALTERED_COPIES; i++) {
        run_copy(data, size * i / ALTERED_COPIES, 0);
        run_copy(data, size, hash_u64(i + 1));
    }
    return NULL;
}

static struct error *replay_folder(const char *folder)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(file_list_folder(folder, &names));
    if (!names.count)
        return error_create("%s holds no seeds", folder);
    vector_for_each (name, &names)
        TRY(replay_seed(folder, *name));
    return NULL;
}

int main(int argc, char **argv)
{
    CLEANUP(error_destroyp)
    struct error *error = argc == 2 ? replay_folder(argv[1]) : error_usage("name a seed folder");
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error != NULL;
}
