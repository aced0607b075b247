/* The symbols of the kernel and its modules. Each boot loads them at other addresses, but moves
 * each as a whole, so a list from any boot of the same build serves once it has been slid into
 * place. */
#include <errno.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/parse.h"
#include "host/kallsyms_lines.h"
#include "image/elf/elf_symbols.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/running.h"
#include "image/store/store.h"

#define HIDDEN_ADDRESSES                                                                           \
    "the kernel hides its addresses from this user; run as root, or with sysctl "                  \
    "kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1"

struct kernel_sources {
    struct image *_Atomic image; /* the first kernel, to which the modules belong */
    struct kallsyms *given;
    bool has_other_release;

    struct once running_once;
    struct kallsyms *running;

    pthread_mutex_t lock; /* over the rest */
    VECTOR(struct kallsyms *) cached;

    const struct kallsyms *chosen; /* where `image` got its symbols */
    struct once link_once;
    bool has_link_slide;
    uint64_t link_slide;
};

struct error *kernel_sources_create(struct image_store *store)
{
    const struct image_options *options = &store->options;
    store->kernel = NEW(struct kernel_sources);
    if (options->vmlinux) {
        CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_open(options->vmlinux);
        if (!file)
            return error_create("cannot read %s as an ELF file; --vmlinux needs the uncompressed "
                                "kernel, not vmlinuz",
                                options->vmlinux);
    }
    if (!options->kallsyms)
        return NULL;
    struct mapped_file contents;
    errno = EINVAL;
    if (!mapped_file_open(&contents, options->kallsyms))
        return error_system(errno, "cannot read the kallsyms file %s", options->kallsyms);
    store->kernel->given = kallsyms_create(contents, options->no_demangle);
    if (!store->kernel->given->kernel.entries.count && !store->kernel->given->modules.count)
        return error_create("%s holds no kernel addresses; copy /proc/kallsyms as root",
                            options->kallsyms);
    return NULL;
}

void kernel_sources_destroy(struct kernel_sources *sources)
{
    if (!sources)
        return;
    kallsyms_destroy(sources->given);
    kallsyms_destroy(sources->running);
    vector_for_each (kallsyms, &sources->cached)
        kallsyms_destroy(*kallsyms);
    vector_deinit(&sources->cached);
    free(sources);
}

void image_store_set_kernel_release(struct image_store *store, const char *release)
{
    struct utsname system;
    if (release && !uname(&system) && strcmp(release, system.release) != 0)
        store->kernel->has_other_release = true;
}

void kernel_adopt(struct image *image)
{
    if (!image->store->kernel->image)
        image->store->kernel->image = image;
}

static struct kallsyms *running_kallsyms(struct image_store *store)
{
    struct kernel_sources *sources = store->kernel;
    if (once_begin(&sources->running_once)) {
        struct mapped_file contents;
        if (kallsyms_shows_addresses(RUNNING_KALLSYMS) &&
            mapped_file_open(&contents, RUNNING_KALLSYMS))
            sources->running = kallsyms_create(contents, store->options.no_demangle);
        once_end(&sources->running_once);
    }
    return sources->running;
}

static struct kallsyms *cached_kallsyms(struct image *image)
{
    struct kernel_sources *sources = image->store->kernel;
    struct mapped_file contents;
    if (!store_open_cached(image->store, &image->key.build_id, "kallsyms", &contents))
        return NULL;
    struct kallsyms *kallsyms = kallsyms_create(contents, image->store->options.no_demangle);
    pthread_mutex_lock(&sources->lock);
    vector_push(&sources->cached, kallsyms);
    pthread_mutex_unlock(&sources->lock);
    return kallsyms;
}

static bool has_anchor(const struct image *image)
{
    return image->key.anchor_symbol && image->key.anchor_address;
}

static bool find_slide(const struct image *image, const struct symbol_table *table, uint64_t *slide)
{
    uint64_t address = 0;
    if (has_anchor(image) && !symbol_table_address_of(table, image->key.anchor_symbol, &address))
        return false;
    *slide = has_anchor(image) ? image->key.anchor_address - address : 0;
    return table->entries.count;
}

static bool is_running_build(const struct image *image)
{
    struct build_id running;
    if (image->key.build_id.size)
        return build_id_of_running_kernel(&running) &&
               build_id_equal(&running, &image->key.build_id);
    uint64_t address;
    return has_anchor(image) && !image->store->kernel->has_other_release &&
           kallsyms_early_address(RUNNING_KALLSYMS, image->key.anchor_symbol, &address) &&
           address == image->key.anchor_address;
}

bool kernel_is_running(struct image_store *store)
{
    const struct image *image = store->kernel->image;
    /* A recording of user code alone does not say, and perf then takes it to be this one. */
    if (!image || (!image->key.build_id.size && !has_anchor(image)))
        return !store->kernel->has_other_release;
    return is_running_build(image);
}

static bool use_kallsyms(struct image *image, struct kallsyms *kallsyms)
{
    if (!kallsyms || !find_slide(image, &kallsyms->kernel, &image->slide))
        return false;
    image->symbols = &kallsyms->kernel;
    image->symbols_text = kallsyms->contents.bytes;
    if (image == image->store->kernel->image)
        image->store->kernel->chosen = kallsyms;
    return true;
}

static bool use_elf_file(struct image *image, const struct elf_file *file)
{
    if (!elf_section_of_type(file, SHT_SYMTAB))
        return false;
    elf_add_symbols(file, SHT_SYMTAB, &image->own_symbols);
    symbol_table_finish(&image->own_symbols);
    image->slide = image->key.anchor_address;
    if (image->key.kind == IMAGE_KERNEL && !find_slide(image, &image->own_symbols, &image->slide))
        return false;
    image->symbols = &image->own_symbols;
    return true;
}

void kernel_load_symbols(struct image *image)
{
    struct image_store *store = image->store;
    if (store->kernel->given) {
        if (use_kallsyms(image, store->kernel->given))
            return;
        warnings_add(store->warnings, "kernel-symbols",
                     "%s is not used, because it lacks the symbol %s; give the whole of "
                     "/proc/kallsyms",
                     store->options.kallsyms,
                     has_anchor(image) ? image->key.anchor_symbol : "_text");
    }
    bool vmlinux_first = store->options.vmlinux;
    if (vmlinux_first && use_elf_file(image, image_file(image)))
        return;
    /* The kernel takes 70 ms to print its list, so a copy goes first if it can be slid into place.
     */
    if (has_anchor(image) && use_kallsyms(image, cached_kallsyms(image)))
        return;
    bool running = is_running_build(image);
    if (running && use_kallsyms(image, running_kallsyms(store))) {
        if (!has_anchor(image))
            warnings_add(store->warnings, "kernel-symbols",
                         "the recording does not say where the kernel was loaded, so its names are "
                         "wrong if the machine has been restarted since; record as root");
        return;
    }
    if (has_anchor(image) && !vmlinux_first && use_elf_file(image, image_file(image)))
        return;
    if (running || !has_anchor(image))
        image->symbols_problem = HIDDEN_ADDRESSES;
    else
        image->symbols_problem = "the recorded kernel is not known to be the running one; give its "
                                 "symbols with --archive, --kallsyms or --vmlinux";
}

static bool use_module(struct image *image, const struct kallsyms *kallsyms, bool may_have_moved)
{
    struct kallsyms_module *module = kallsyms_module(kallsyms, image->key.name);
    if (!module || !module->load_address)
        return false;
    /* Some recordings give the address of .text, which need not be the start of the module. */
    image->slide = (image->key.anchor_address & ~(KALLSYMS_PAGE - 1)) - module->load_address;
    if (!image->key.anchor_address)
        image->slide = 0;
    if (image->slide && !may_have_moved)
        return false;
    image->symbols = &module->symbols;
    image->symbols_text = module->lines;
    return true;
}

/* The running kernel's list, unless the machine has visibly been restarted since `kernel` ran. */
static const struct kallsyms *kallsyms_of_same_boot(struct image *kernel)
{
    const struct kallsyms *running =
        is_running_build(kernel) ? running_kallsyms(kernel->store) : NULL;
    uint64_t slide;
    return running && find_slide(kernel, &running->kernel, &slide) && !slide ? running : NULL;
}

/* Without a build id, a module is the same if it has the same place in the same boot. */
static bool use_module_of_same_boot(struct image *image)
{
    struct kernel_sources *sources = image->store->kernel;
    struct image *kernel = sources->image;
    if (!kernel)
        return false;
    image_load_symbols(kernel);
    return (!kernel->slide && use_module(image, sources->chosen, false)) ||
           use_module(image, kallsyms_of_same_boot(kernel), false);
}

struct bytes kernel_symbols_text(struct image *image)
{
    image_load_symbols(image);
    /* perf takes the modules' addresses from the kernel's list, so it needs the very boot's. */
    bool may_replace = image->key.kind == IMAGE_KERNEL && !image->store->kernel->given;
    const struct kallsyms *running = may_replace ? kallsyms_of_same_boot(image) : NULL;
    return running ? running->contents.bytes : image->symbols_text;
}

void module_load_symbols(struct image *image)
{
    const struct build_id *id = &image->key.build_id;
    struct build_id running;
    bool is_loaded = id->size && build_id_of_running_module(image->key.name, &running);
    if (use_module(image, image->store->kernel->given, true) ||
        use_module(image, cached_kallsyms(image), true))
        return;
    if (is_loaded && build_id_equal(id, &running) &&
        use_module(image, running_kallsyms(image->store), true))
        return;
    /* One that has been rebuilt and loaded again often gets its old place. */
    if (!is_loaded && use_module_of_same_boot(image))
        return;
    if (use_elf_file(image, image_file(image)) || use_elf_file(image, image_debug_file(image)))
        return;
    image->symbols_problem = "no list of symbols matches the module as it was loaded; give one "
                             "with --archive or --kallsyms";
}

bool kernel_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol)
{
    if (!image->symbols || !symbol_table_find(image->symbols, offset - image->slide, symbol, NULL))
        return false;
    /* The kernel patches checks and thunks into the padding before a function. */
    if (symbol->name[0] == '_' &&
        (after_prefix(symbol->name, "__pfx_") || after_prefix(symbol->name, "__cfi_"))) {
        struct symbol function;
        if (symbol_table_find(image->symbols, symbol->end, &function, NULL))
            *symbol = function;
    }
    symbol->start += image->slide;
    symbol->end += image->slide;
    return true;
}

static bool find_link_slide(struct image *image, uint64_t *slide)
{
    const struct elf_file *file = image_file(image);
    CLEANUP(symbol_table_deinit) struct symbol_table table = {0};
    elf_add_symbols(file, SHT_SYMTAB, &table);
    return find_slide(image, &table, slide);
}

bool kernel_link_address(struct image *image, uint64_t offset, uint64_t *link_address)
{
    struct kernel_sources *sources = image->store->kernel;
    if (image != sources->image)
        return false;
    if (once_begin(&sources->link_once)) {
        sources->has_link_slide = find_link_slide(image, &sources->link_slide);
        once_end(&sources->link_once);
    }
    *link_address = offset - sources->link_slide;
    return sources->has_link_slide;
}

bool module_link_address(struct image *image, uint64_t offset, uint64_t *link_address)
{
    *link_address = offset - image->key.anchor_address;
    return offset >= image->key.anchor_address;
}
