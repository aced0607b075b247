#include "image/store/store.h"

#include "base/output.h"
#include "image/dwarf/source_index.h"
#include "image/elf/function_ranges.h"
#include "image/store/archive.h"
#include "image/store/cache.h"

#define SLOW_SECTION_SIZE ((size_t)16 << 20)

static const struct image_operations {
    void (*adopt)(struct image *image); /* under the store's lock */
    void (*load_symbols)(struct image *image);
    bool (*find_symbol)(struct image *image, uint64_t offset, struct symbol *symbol);
    bool (*link_address)(struct image *image, uint64_t offset, uint64_t *link_address);
    /* For an image that has lines and no file to hold them. */
    size_t (*source_frame)(struct image *image, uint64_t offset, struct source_frame *frame);
} operations[IMAGE_OTHER + 1] = {
    [IMAGE_FILE] = {NULL, binary_load_symbols, binary_find_symbol, binary_link_address},
    [IMAGE_VDSO] = {NULL, binary_load_symbols, binary_find_symbol, binary_link_address},
    [IMAGE_KERNEL] = {kernel_adopt, kernel_load_symbols, kernel_find_symbol, kernel_link_address},
    [IMAGE_MODULE] = {NULL, module_load_symbols, kernel_find_symbol, module_link_address},
    [IMAGE_JIT] = {jit_adopt, jit_load_symbols, jit_find_symbol, .source_frame = jit_source_frame},
    [IMAGE_NAMED] = {.find_symbol = named_find_symbol, .source_frame = named_source_frame},
};

struct error *image_store_create(const struct image_options *options, struct warnings *warnings,
                                 struct image_store **store)
{
    CLEANUP(image_store_destroyp) struct image_store *made = NEW(struct image_store);
    if (options)
        made->options = *options;
    made->warnings = warnings;
    made->cache_folder = cache_folder_path(made->options.cache_folder);
    TRY(kernel_sources_create(made));
    if (made->options.archive)
        TRY(archive_reader_open(made->options.archive, &made->archive));
    *store = TAKE(made);
    return NULL;
}

static void image_deinit(struct image *image)
{
    source_index_destroy(image->source);
    function_ranges_destroy(image->ranges);
    symbol_table_deinit(&image->own_symbols);
    vector_deinit(&image->recorded);
    elf_file_destroy(image->mini_debug);
    elf_file_destroy(image->debug);
    elf_file_destroy(image->file);
    free(image->debug_path);
}

void image_store_destroy(struct image_store *store)
{
    if (!store)
        return;
    vector_for_each (image, &store->images)
        image_deinit(*image);
    vector_for_each (process, &store->jit_processes)
        jit_process_destroy(process->pointer);
    table_deinit(&store->jit_processes);
    kernel_sources_destroy(store->kernel);
    archive_reader_destroy(store->archive);
    vector_deinit(&store->images);
    interner_deinit(&store->keys);
    interner_deinit(&store->functions);
    interner_deinit(&store->lines);
    arena_deinit(&store->arena);
    free(store->cache_folder);
    free(store);
}

void image_store_set_recording(struct image_store *store, struct bytes start)
{
    struct digest digest = digest_bytes(start.data, start.size);
    store->recording_id.size = sizeof digest;
    memcpy(store->recording_id.bytes, &digest, sizeof digest);
}

void image_store_allow_files_until(struct image_store *store, int64_t modified)
{
    store->recording_modified = MAX(store->recording_modified, modified);
}

const char *store_printf(struct image_store *store, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&store->lock);
    const char *kept = arena_string(&store->arena, text);
    pthread_mutex_unlock(&store->lock);
    return kept;
}

static void encode_key(const struct image_key *key, struct output *encoded)
{
    const uint64_t numbers[] = {key->kind,           key->inode,         key->inode_generation,
                                key->anchor_address, (uint64_t)key->pid, key->incarnation,
                                key->build_id.size,  key->is_32_bit};
    const char *const strings[] = {key->path, key->name, key->anchor_symbol};
    output_bytes(encoded, numbers, sizeof numbers);
    output_bytes(encoded, key->build_id.bytes, MIN(key->build_id.size, BUILD_ID_MOST));
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        const char *text = strings[i] ? strings[i] : "";
        output_bytes(encoded, text, strlen(text) + 1);
    }
}

static void add_image(struct image_store *store, const struct image_key *key)
{
    struct image *image = ARENA_NEW(&store->arena, struct image);
    image->store = store;
    image->key = *key;
    image->key.build_id.size = MIN(key->build_id.size, BUILD_ID_MOST);
    image->key.path = arena_string(&store->arena, key->path ? key->path : "");
    image->key.name = key->name ? arena_string(&store->arena, key->name) : image->key.path;
    if (key->anchor_symbol)
        image->key.anchor_symbol = arena_string(&store->arena, key->anchor_symbol);
    image->own_symbols.no_demangle = store->options.no_demangle;
    vector_push(&store->images, image);
    if (operations[key->kind].adopt)
        operations[key->kind].adopt(image);
}

struct image *image_store_get(struct image_store *store, const struct image_key *key)
{
    AUTO_OUTPUT struct output encoded = OUTPUT_MEMORY;
    encode_key(key, &encoded);
    pthread_mutex_lock(&store->lock);
    uint32_t index = interner_add(&store->keys, encoded.data, encoded.size);
    if (index == store->images.count)
        add_image(store, key);
    struct image *image = store->images.items[index];
    pthread_mutex_unlock(&store->lock);
    return image;
}

const struct image_key *image_key_of(const struct image *image)
{
    return &image->key;
}

void image_load_symbols(struct image *image)
{
    if (!once_begin(&image->symbols_once))
        return;
    if (operations[image->key.kind].load_symbols)
        operations[image->key.kind].load_symbols(image);
    else
        image->symbols_problem = "no file lies behind this memory";
    once_end(&image->symbols_once);
}

bool image_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol)
{
    const struct image_operations *kind = &operations[image->key.kind];
    if (image->recorded_sorted && image_find_recorded_symbol(image, offset, symbol))
        return true;
    image_load_symbols(image);
    return kind->find_symbol && kind->find_symbol(image, offset, symbol);
}

bool image_find_variable(struct image *image, uint64_t link_address, struct symbol *symbol)
{
    image_load_symbols(image);
    if (image->key.kind != IMAGE_FILE && image->key.kind != IMAGE_VDSO)
        return image_find_symbol(image, link_address, symbol);
    bool unsized;
    /* A label such as __bss_start is no variable. */
    return image->symbols && symbol_table_find(image->symbols, link_address, symbol, &unsized) &&
           !unsized;
}

bool image_link_address(struct image *image, uint64_t offset, uint64_t *link_address)
{
    const struct image_operations *kind = &operations[image->key.kind];
    return kind->link_address && kind->link_address(image, offset, link_address);
}

const char *image_symbols_missing(struct image *image)
{
    image_load_symbols(image);
    return image->jit ? jit_symbols_missing(image) : image->symbols_problem;
}

void image_announce_reading(struct image *image, const struct elf_section *section)
{
    if (section && section->bytes.size >= SLOW_SECTION_SIZE)
        progress_report(image->store->options.progress, "Reading the symbols of", image->key.name,
                        0, 0);
}

static struct elf_file *open_package(void *image)
{
    return image_open_dwarf_package(image);
}

static void open_source_index(struct image *image)
{
    if (!operations[image->key.kind].link_address)
        return;
    const struct elf_file *file = image_file(image);
    if (!elf_has_dwarf(file))
        file = image_debug_file(image);
    if (!elf_has_dwarf(file) || (file->type == ET_REL) != (image->key.kind == IMAGE_MODULE))
        return;
    struct dwarf_sources files = {.file = file,
                                  .shared = image_open_shared_debug_file(image, file),
                                  .open_package = open_package,
                                  .context = image,
                                  .path = image->key.path,
                                  .warnings = image->store->warnings};
    image_announce_reading(image, elf_section_named(file, ".debug_info"));
    CLEANUP(error_destroyp)
    struct error *error =
        source_index_create(&files, image->store->options.no_demangle, &image->source);
    progress_erase(image->store->options.progress);
    if (error)
        warnings_add(image->store->warnings, "debug-information",
                     "%s has no inlined frames or source lines: %s", image->key.path,
                     error->message);
}

static struct source_index *source_index_of(struct image *image)
{
    if (once_begin(&image->source_once)) {
        open_source_index(image);
        once_end(&image->source_once);
    }
    return image->source;
}

size_t image_source_frames(struct image *image, uint64_t offset, bool with_lines,
                           struct source_frame *frames, size_t most)
{
    const struct image_operations *kind = &operations[image->key.kind];
    if (kind->source_frame)
        return most && with_lines ? kind->source_frame(image, offset, frames) : 0;
    struct source_index *index = source_index_of(image);
    uint64_t address;
    const struct go_table *go = binary_go_table(image);
    if ((!index && !go->count) || !most || !image_link_address(image, offset, &address))
        return 0;
    size_t count = index ? source_index_frames(index, address, with_lines, frames, most) : 0;
    return count ?: go_table_frames(go, address, with_lines, frames, most);
}

struct long_names image_long_names(struct image *image, struct source_function *origin)
{
    return image->key.kind == IMAGE_NAMED ? named_long_names(origin)
                                          : source_index_long_names(image->source, origin);
}

static struct bytes bytes_of(const struct elf_file *file)
{
    return file ? file->contents.bytes : (struct bytes){0};
}

struct bytes image_file_bytes(struct image *image)
{
    return bytes_of(image_file(image));
}

struct bytes image_debug_bytes(struct image *image)
{
    return bytes_of(image_debug_file(image));
}
