#include "base/escape.h"
#include "base/file.h"
#include "base/json.h"
#include "cli/options/command.h"
#include "image/elf/elf_file.h"
#include "pipeline/workers/used_images.h"

struct settings {
    const char *input;
    bool force, with_hits, kernel, json;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_STRING, 'i', "input", "FILE", AT(input),
     "The recording or ELF file (default: perf.data; - is standard input)."},
    {OPTION_FLAG, 'f', "force", NULL, AT(force), "Read a recording that belongs to another user."},
    {OPTION_FLAG, 'H', "with-hits", NULL, AT(with_hits),
     "Only the objects that a sample or its stack lies in."},
    {OPTION_FLAG, 'k', "kernel", NULL, AT(kernel), "The running kernel's build id instead."},
    {OPTION_FLAG, 0, "json", NULL, AT(json), "Print JSON."},
    {0},
};

struct listing {
    struct output output;
    struct json json; /* without an output for text */
    struct interner shown;
};

static void listing_deinit(struct listing *listing)
{
    output_deinit(&listing->output);
    interner_deinit(&listing->shown);
}

/* `path` is NULL where the id alone was asked for. */
static void show(struct listing *listing, const struct build_id *id, const char *path)
{
    char text[BUILD_ID_TEXT_SIZE];
    build_id_format(id, text);
    AUTO_FREE char *line = path ? xasprintf("%-40s %s", text, path) : xstrdup(text);
    uint32_t count = listing->shown.count;
    if (!id->size || interner_add_string(&listing->shown, line) < count)
        return;
    if (listing->json.output) {
        json_begin_object(&listing->json, NULL);
        json_string(&listing->json, "build_id", text);
        json_string(&listing->json, "path", path);
        json_end_object(&listing->json);
    } else {
        escape_text(&listing->output, line);
        output_char(&listing->output, '\n');
    }
}

static struct error *list_recording(struct listing *listing, const struct settings *settings,
                                    struct warnings *warnings)
{
    CLEANUP(catalog_destroyp) struct catalog *catalog = NULL;
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    AUTO_VECTOR image_list images = {0};
    TRY(catalog_create(&(struct image_options){0}, warnings, &catalog));
    TRY(recording_open(catalog, settings->input, settings->force, &recording));
    TRY(recording_list_images(recording, settings->with_hits, &images));
    for (size_t i = 0; !settings->with_hits && i < recording->info.build_ids.count; i++)
        show(listing, &recording->info.build_ids.items[i].id,
             recording->info.build_ids.items[i].path);
    vector_for_each (image, &images)
        show(listing, &image_key_of(*image)->build_id, image_key_of(*image)->path);
    return NULL;
}

static struct error *list(struct listing *listing, const struct settings *settings,
                          struct warnings *warnings)
{
    struct build_id id;
    if (settings->kernel) {
        if (!build_id_of_running_kernel(&id))
            return error_create("cannot find a build id in /sys/kernel/notes; is /sys mounted?");
        show(listing, &id, NULL);
        return NULL;
    }
    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open(settings->input);
    if (!file)
        return list_recording(listing, settings, warnings);
    if (!file->build_id.size)
        return error_create("%s has no build id; link it with -Wl,--build-id", settings->input);
    show(listing, &file->build_id, NULL);
    return NULL;
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    const struct settings *settings = untyped;
    CLEANUP(listing_deinit) struct listing listing = {OUTPUT_STDOUT};
    if (settings->json) {
        listing.json = json_begin_document(&listing.output);
        json_begin_array(&listing.json, "objects");
    }
    TRY(list(&listing, settings, invocation->warnings));
    if (settings->json) {
        json_end_array(&listing.json);
        json_end_document(&listing.json, invocation->warnings);
    }
    return output_flush(&listing.output);
}

const struct command buildid_list_command = {
    .name = "buildid-list",
    .summary = "List the build ids in a recording",
    .usage = "[OPTIONS]",
    .description = "Prints the build id and path of each object that a recording identifies, or "
                   "the build id of an ELF file or of the running kernel.",
    .examples =
        (const struct example[]){
            {"stint buildid-list --with-hits", "The objects that perf.data needs symbols for."},
            {"stint buildid-list -i ./program", "The build id of a program."},
            {0},
        },
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .refused =
        (const struct refused_option[]){
            {'m', "kernel-maps", "use -k for the kernel"},
            {'v', "verbose"},
            {0},
        },
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.input = "perf.data"},
    .run = run,
};
