/* The insides of images and their store, for this folder only. */
#pragma once

#include <stdatomic.h>

#include "base/interner.h"
#include "image/elf/elf_file.h"
#include "image/go/go_table.h"
#include "image/store/recorded_symbols.h"
#include "image/symbol_table.h"

/* Work that the first thread to need it does, while others that need it wait. Zeroed is not done.
 *
 *     if (once_begin(&once)) { ...; once_end(&once); }
 */
struct once {
    atomic_bool done;
    pthread_mutex_t lock;
};

static inline bool once_begin(struct once *once)
{
    if (LIKELY(atomic_load_explicit(&once->done, memory_order_acquire)))
        return false;
    pthread_mutex_lock(&once->lock);
    if (!once->done)
        return true;
    pthread_mutex_unlock(&once->lock);
    return false;
}

static inline void once_end(struct once *once)
{
    atomic_store_explicit(&once->done, true, memory_order_release);
    pthread_mutex_unlock(&once->lock);
}

struct image_store {
    struct image_options options;
    struct warnings *warnings;
    char *cache_folder; /* NULL if there is no home */
    struct archive_reader *archive;
    struct build_id recording_id;
    bool has_other_clock;       /* than CLOCK_MONOTONIC */
    int64_t recording_modified; /* 0 if unknown */

    pthread_mutex_t lock; /* over the next four; no other is taken while it is held */
    struct interner keys; /* an id is an image's index */
    VECTOR(struct image *) images;
    struct arena arena;
    u64_table jit_processes; /* by pid */

    struct kernel_sources *kernel;
    struct interner functions, lines; /* of named frames */
    atomic_bool has_language;
};

struct image {
    struct image_key key;
    struct image_store *store;
    struct jit_process *jit;

    struct once file_once;
    struct elf_file *file;
    const char *file_problem; /* why `file` is NULL */
    bool file_differs;        /* another file has taken its path */

    struct once debug_once;
    struct elf_file *debug; /* a separate file, or NULL */
    char *debug_path;

    struct once symbols_once;
    struct symbol_table *symbols; /* `own_symbols`, or part of a kallsyms; NULL if there are none */
    struct symbol_table own_symbols;
    struct bytes symbols_text; /* the part of a kallsyms that `symbols` was made from */
    struct elf_file *mini_debug;
    bool stripped;
    uint64_t slide; /* in the kernel and modules, an offset less the address in `symbols` */
    const char *symbols_problem;

    recorded_symbol_list recorded;
    size_t recorded_sorted; /* so many of them can be found */

    struct once ranges_once;
    struct function_ranges *ranges;

    struct once go_once;
    struct go_table go;

    struct once source_once;
    struct source_index *source;
};

/* A string that lives as long as the store. */
PRINTF_LIKE(2, 3) const char *store_printf(struct image_store *store, const char *format, ...);

/* Shows that the image is being read, if it has so many bytes to read that this will be noticed. */
void image_announce_reading(struct image *image, const struct elf_section *section);

/* locate.c: files whose identity has been checked. */

/* What the archive or else the cache holds for an id under `leaf`: "elf", "kallsyms" and so on. */
bool store_open_cached(struct image_store *store, const struct build_id *id, const char *leaf,
                       struct mapped_file *contents);
/* These two return NULL if there is none. */
const struct elf_file *image_file(struct image *image);
const struct elf_file *image_debug_file(struct image *image);
/* The file that dwz moved the shared part of `file`'s DWARF to, for the caller to destroy. */
struct elf_file *image_open_shared_debug_file(struct image *image, const struct elf_file *file);
/* The .dwp file with its split DWARF, likewise. */
struct elf_file *image_open_dwarf_package(struct image *image);

/* binary.c: files and the vDSO. */

/* Empty unless Go built it. */
const struct go_table *binary_go_table(struct image *image);
void binary_load_symbols(struct image *image);
bool binary_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol);
bool binary_link_address(struct image *image, uint64_t offset, uint64_t *link_address);

/* kernel.c: the kernel and its modules. */

MUST_CHECK struct error *kernel_sources_create(struct image_store *store);
void kernel_sources_destroy(struct kernel_sources *sources);
void kernel_adopt(struct image *image);
/* Whether the recorded kernel is provably the build that is running. */
bool kernel_is_running(struct image_store *store);
/* The lines of kallsyms that name the kernel or a module; empty if its names come from elsewhere.
 */
struct bytes kernel_symbols_text(struct image *image);
void kernel_load_symbols(struct image *image);
void module_load_symbols(struct image *image);
bool kernel_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol);
bool kernel_link_address(struct image *image, uint64_t offset, uint64_t *link_address);
bool module_link_address(struct image *image, uint64_t offset, uint64_t *link_address);

/* jit.c */

void jit_adopt(struct image *image);
void jit_load_symbols(struct image *image);
bool jit_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol);
/* 1, or 0 if it has no source. */
size_t jit_source_frame(struct image *image, uint64_t offset, struct source_frame *frame);
const char *jit_symbols_missing(struct image *image);
void jit_process_destroy(struct jit_process *process);

/* named.c */

bool named_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol);
/* 1, or 0 if it has no source. */
struct long_names named_long_names(const struct source_function *function);
size_t named_source_frame(struct image *image, uint64_t offset, struct source_frame *frame);
