/* An image is something that code was mapped from: a binary, the kernel, a module, or a process's
 * JIT code. Its symbols, lines and bytes load when first asked for, and never from a file whose
 * build id differs from the recorded one.
 *
 * A place in an image is an *offset*: the file offset in a binary or the vDSO, the run-time address
 * in the kernel or a module, and what image_jit_offset gives in JIT code.
 *
 * Everything here is safe across threads. What is returned lives as long as the store. */
#pragma once

#include "base/error.h"
#include "base/warnings.h"

/* A recording holds only this much of a longer id. */
#define BUILD_ID_MOST 20
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MOST + 1)

struct build_id {
    uint8_t size; /* 0 when unknown */
    uint8_t bytes[BUILD_ID_MOST];
};

void build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
/* As the cache files it. An id of one byte is padded, as it would leave its link without a name. */
void build_id_format_entry(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
/* An id of any length, for the caller to free. */
char *build_id_text(struct bytes id);
/* Old recordings pad a short id with zeroes to 20 bytes, which this allows for. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
bool build_id_of_file(int fd, struct build_id *id);
bool build_id_of_running_kernel(struct build_id *id);
bool build_id_of_running_module(const char *name, struct build_id *id);
bool build_id_of_running_vdso(struct build_id *id);

enum image_kind {
    IMAGE_FILE,
    IMAGE_VDSO,
    IMAGE_KERNEL,
    IMAGE_MODULE,
    IMAGE_JIT,
    IMAGE_NAMED, /* frames that a recording gives by name, with no code behind them */
    IMAGE_OTHER, /* a name and no symbols: [unknown], [stack], [vsyscall] */
};

/* What the recording says of an image. Two keys with the same contents give the same image. */
struct image_key {
    enum image_kind kind;
    const char *path; /* as script prints it: /usr/lib/libc.so.6, /tmp/perf-7.map, [vdso] */
    const char *name; /* as report prints it: libc.so.6, [kernel.kallsyms], [xfs] */
    struct build_id build_id;
    /* IMAGE_FILE without a build id: when not 0, the file on disk must still be this one. */
    uint64_t inode, inode_generation;
    bool is_32_bit; /* IMAGE_VDSO: a 64-bit kernel has one of each width */
    /* IMAGE_KERNEL: a symbol and its address at the time, which undoes KASLR. NULL if unknown. */
    const char *anchor_symbol;
    /* IMAGE_KERNEL: that address. IMAGE_MODULE: where it was loaded. */
    uint64_t anchor_address;
    /* IMAGE_JIT: the process, and which of the processes that have had this pid. */
    int32_t pid;
    uint32_t incarnation;
};

/* Tells of work that takes long. Both are called on any thread, and may be NULL. */
struct progress {
    /* `action` is a word such as Reading. `done` counts bytes if `total` is 0; both may be 0. */
    void (*report)(void *context, const char *action, const char *name, uint64_t done,
                   uint64_t total);
    void (*erase)(void *context);
    void *context;
};

static inline void progress_report(const struct progress *progress, const char *action,
                                   const char *name, uint64_t done, uint64_t total)
{
    if (progress && progress->report)
        progress->report(progress->context, action, name, done, total);
}

static inline void progress_erase(const struct progress *progress)
{
    if (progress && progress->erase)
        progress->erase(progress->context);
}

struct held_files;

/* Strings are borrowed for the life of the store; NULL is the default. */
struct image_options {
    const char *symfs, *vmlinux, *kallsyms;
    const char *cache_folder; /* ~/.debug */
    const char *archive;      /* FILE.tar.bz2, read in place */
    bool no_demangle;
    bool no_native; /* a stack with frames of a language has only those */
    bool force;     /* trust a perf map whatever its owner */
    bool offline;   /* never ask a debuginfod server, because nothing may wait */
    /* During a capture: the files that it holds. They outlast the store's last look-up. */
    struct held_files *held;
    const struct progress *progress;
};

struct image_store;
struct image;

/* Doubts about names (a changed binary, a refused map) go to `warnings` when they arise. */
MUST_CHECK struct error *image_store_create(const struct image_options *options,
                                            struct warnings *warnings, struct image_store **store);
void image_store_destroy(struct image_store *store);
DEFINE_DESTROYP(image_store)

/* These two come before the look-ups of a recording. The digest of its file's `start` finds the JIT
 * maps that an archive brought for it. A binary without a build id is not believed if it is newer
 * than every `modified` given, in seconds since 1970. */
void image_store_set_recording(struct image_store *store, struct bytes start);
void image_store_allow_files_until(struct image_store *store, int64_t modified);

/* The recorded `uname -r`, or NULL. Without a build id, this is what tells the running kernel from
 * another that was loaded at the same address, as all are without KASLR. */
void image_store_set_kernel_release(struct image_store *store, const char *release);

/* Copies the key. Opens nothing, so it is cheap. */
struct image *image_store_get(struct image_store *store, const struct image_key *key);
const struct image_key *image_key_of(const struct image *image);

struct symbol {
    uint64_t start, end; /* offsets */
    const char *name;    /* demangled, without parameters, as perf shows it */
    bool made_up;        /* a function range of .eh_frame, named like libfoo.so+0x1230 */
    const char *mangled; /* for demangle_fully; NULL unless `name` was demangled or shortened */
};

/* Joins the names of functions that the linker folded into one, as in "hot or cold". */
#define FOLDED_SEPARATOR " or "

/* Does the work of the first look-up now. */
void image_load_symbols(struct image *image);
/* The function that holds `offset`, else false. */
bool image_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol);
/* The variable at an address as the linker saw it, .bss included; start and end are such too. */
bool image_find_variable(struct image *image, uint64_t link_address, struct symbol *symbol);
/* The address that the linker gave to an offset: what objdump and DWARF use. */
bool image_link_address(struct image *image, uint64_t offset, uint64_t *link_address);
/* The same for the start of a mapping of code, whose first page may begin in another segment. */
bool image_mapping_link_address(struct image *image, uint64_t offset, uint64_t *link_address);
/* Why there are no symbols, or only exported ones, and what to do about it, in a phrase; else NULL.
 */
const char *image_symbols_missing(struct image *image);

struct source_frame {
    const char *function; /* of an inlined frame; NULL in the last, which the symbol names */
    const char *file;     /* NULL if unknown */
    uint32_t line;
    /* What tells it from other functions of its name: at most one of these. */
    const char *mangled;
    struct source_function *origin;
};

/* The names of an inlined function for when its own is ambiguous. For the caller to free. */
struct long_names {
    char *scoped; /* as in Parser::next */
    char *full;   /* as in Parser::next(int) */
};

struct long_names image_long_names(struct image *image, struct source_function *origin);

/* The frames at an offset, innermost first: the inlined ones, then the function that holds them.
 * 0 without debug information. Files and lines cost more, and are left out unless `with_lines`. */
size_t image_source_frames(struct image *image, uint64_t offset, bool with_lines,
                           struct source_frame *frames, size_t most);

/* The whole ELF file that was mapped, or its separate debug file, for a reader that parses it
 * itself. Empty if there is none. */
struct bytes image_file_bytes(struct image *image);
struct bytes image_debug_bytes(struct image *image);

/* A frame that is a name and not an address. Any text but the function may be NULL or empty. */
struct frame_name {
    const char *function, *object, *file;
    uint32_t line;
    /* It is a function of an interpreted or managed language. Its file and first line then tell it
     * from others of that name, and the native code that it calls does its work. */
    bool is_language;
    uint32_t first_line;
    /* The function is C++ with its signature, and is to be named as if from a symbol table. */
    bool has_signature;
};

struct named_place {
    struct image *image;
    uint64_t offset;
};

/* Where the frame lies from now on, in an image of its object. Equal frames get equal places. */
struct named_place image_store_add_name(struct image_store *store, const struct frame_name *name);

bool image_store_has_language(const struct image_store *store);
/* The function of a language's frame, for image_long_names; NULL for any other place, or no image.
 */
struct source_function *image_language_function(struct image *image, uint64_t offset);

/* What a jitdump says of unwinding the code at an offset. */
struct jit_unwinding {
    struct bytes eh_frame; /* empty if it has nothing for this code */
    uint64_t offset;       /* from the start of the code */
};

/* Whether the process has a jitdump that holds such records, or may yet. */
bool image_jit_may_unwind(struct image *image);
struct jit_unwinding image_jit_unwinding(struct image *image, uint64_t offset);

/* JIT code: the offset of what was at `address` at `time`. Narrows `valid` to the times for which
 * that holds; a jitdump can put different code at one address. */
uint64_t image_jit_offset(struct image *image, uint64_t address, uint64_t time,
                          struct interval *valid);

enum jit_format {
    JIT_PERF_MAP,
    JIT_DUMP,
};

/* Appends a piece of a map or dump that the recording saved, which then replaces the file. Pieces
 * may end anywhere. Give them before the first look-up of the code that they name. */
void image_store_add_jit_data(struct image_store *store, int32_t pid, enum jit_format format,
                              struct bytes piece);
/* The samples' times are not those of CLOCK_MONOTONIC, which jitdumps use. Before any look-up. */
void image_store_doubt_jit_times(struct image_store *store);
/* The process mapped this jit-PID.dump, which is how runtimes announce one. */
void image_store_add_jit_dump_path(struct image_store *store, int32_t pid, const char *path);
/* For live views: takes in what perf maps and dumps have gained. No look-up may be under way. */
void image_store_refresh_jit(struct image_store *store);
