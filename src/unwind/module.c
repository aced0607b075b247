#include "unwind/module.h"

#include <pthread.h>
#include <stdatomic.h>

#include "unwind/architecture.h"
#include "unwind/cfi.h"
#include "unwind/go_rows.h"

/* How far start-up code without CFI, such as the dynamic linker's, reaches past the entry point. */
enum {
    ENTRY_CODE_BYTES = 128
};

/* In the order in which they are tried. Each is loaded when those before it first miss. */
enum table_source {
    SOURCE_EH_FRAME,
    SOURCE_DEBUG_FRAME,
    SOURCE_DEBUG_FILE,
    SOURCE_COUNT,
};

struct unwind_module {
    struct bytes file;
    struct bytes (*debug_file)(void *context);
    void *context;

    pthread_mutex_t loading;
    atomic_bool is_loaded[SOURCE_COUNT];
    struct cfi_table tables[SOURCE_COUNT];
    struct go_table go; /* loaded with SOURCE_DEBUG_FRAME, and tried before it */
    struct layout layout, debug_layout;
    const struct architecture *architecture;
};

struct unwind_module *unwind_module_create(struct bytes file,
                                           struct bytes (*debug_file)(void *context), void *context)
{
    struct unwind_module *module = NEW(struct unwind_module);
    module->file = file;
    module->debug_file = debug_file;
    module->context = context;
    pthread_mutex_init(&module->loading, NULL);
    return module;
}

void unwind_module_destroy(struct unwind_module *module)
{
    if (!module)
        return;
    for (int source = 0; source < SOURCE_COUNT; source++)
        cfi_table_deinit(&module->tables[source]);
    layout_deinit(&module->layout);
    layout_deinit(&module->debug_layout);
    pthread_mutex_destroy(&module->loading);
    free(module);
}

static void load_table(struct unwind_module *module, enum table_source source)
{
    struct cfi_table *table = &module->tables[source];
    if (source == SOURCE_EH_FRAME) {
        layout_init(&module->layout, module->file);
        module->architecture = architecture_of_file(&module->layout);
        cfi_table_init_eh_frame(table, &module->layout);
    } else if (source == SOURCE_DEBUG_FRAME) {
        CLEANUP(elf_file_destroyp)
        struct elf_file *file = elf_file_create((struct mapped_file){.bytes = module->file});
        go_table_init(&module->go, file);
        cfi_table_init_debug_frame(table, &module->layout);
    } else if (module->debug_file) {
        layout_init(&module->debug_layout, module->debug_file(module->context));
        cfi_table_init_debug_frame(table, &module->debug_layout);
    }
}

static const struct cfi_table *get_table(struct unwind_module *module, enum table_source source)
{
    if (UNLIKELY(!atomic_load(&module->is_loaded[source]))) {
        pthread_mutex_lock(&module->loading);
        if (!atomic_load(&module->is_loaded[source]))
            load_table(module, source);
        atomic_store(&module->is_loaded[source], true);
        pthread_mutex_unlock(&module->loading);
    }
    return &module->tables[source];
}

static bool find_entry_row(struct unwind_module *module, uint64_t address, struct cfi_row *row)
{
    uint64_t entry = module->layout.entry;
    if (!entry || address - entry >= ENTRY_CODE_BYTES ||
        cfi_table_find_row(&module->tables[SOURCE_EH_FRAME], entry, row))
        return false;
    *row = root_row(module->architecture->return_column);
    return true;
}

/* A return to the start of a function, with no call before it, was put there by hand: makecontext
 * does that under a coroutine's first frame. */
static bool find_planted_row(struct unwind_module *module, uint64_t address, struct cfi_row *row)
{
    if (module->layout.lacks_code ||
        !cfi_table_has_function_at(&module->tables[SOURCE_EH_FRAME], address + 1) ||
        module->architecture->ends_call(&module->layout, address))
        return false;
    /* So was the return to a signal trampoline. */
    if (!module->architecture->fallback_row(&module->layout, address, true, row))
        *row = root_row(module->architecture->return_column);
    return true;
}

bool module_find_row(struct unwind_module *module, uint64_t offset, bool is_return,
                     struct cfi_row *row)
{
    const struct cfi_table *eh_frame = get_table(module, SOURCE_EH_FRAME);
    const struct architecture *architecture = module->architecture;
    const struct layout *layout = &module->layout;
    uint64_t address;
    if (!architecture || !layout_address(layout, offset, &address))
        return false;
    if (architecture->overriding_row && architecture->overriding_row(layout, address, row))
        return true;
    bool found = cfi_table_find_row(eh_frame, address, row);
    if (is_return && (!found || row->is_last) && find_planted_row(module, address, row))
        return true;
    if (found)
        return true;
    const struct cfi_table *debug_frame = get_table(module, SOURCE_DEBUG_FRAME);
    /* A debug file may have to be downloaded, so it comes last. */
    return go_find_row(&module->go, architecture, address, is_return, row) ||
           cfi_table_find_row(debug_frame, address, row) ||
           architecture->fallback_row(layout, address, is_return, row) ||
           cfi_table_find_row(get_table(module, SOURCE_DEBUG_FILE), address, row) ||
           find_entry_row(module, address, row);
}

struct bytes module_code(struct unwind_module *module, uint64_t offset)
{
    get_table(module, SOURCE_EH_FRAME);
    uint64_t address;
    return layout_address(&module->layout, offset, &address)
               ? layout_region_from(&module->layout, address).bytes
               : (struct bytes){0};
}

static bool is_root(const struct cfi_row *row)
{
    return row->registers[row->return_column].kind == RECOVERY_UNDEFINED;
}

static bool fits_rule(struct recovery recovery)
{
    return recovery.kind == RECOVERY_SAME ||
           (recovery.kind == RECOVERY_AT_OFFSET && recovery.value);
}

struct rule module_compile_rule(struct unwind_module *module, enum arch arch, uint64_t offset,
                                bool is_return)
{
    struct cfi_row row;
    if (!module_find_row(module, offset, is_return, &row) || module->architecture->arch != arch)
        return (struct rule){.kind = RULE_MISSING};
    if (is_root(&row))
        return (struct rule){.kind = RULE_ROOT};
    const struct architecture *architecture = module->architecture;
    struct recovery returned = row.registers[row.return_column];
    struct recovery frame_pointer = row.registers[architecture->frame_pointer];
    bool from_stack_pointer = row.cfa.base == architecture->stack_pointer;
    if (row.is_signal_frame)
        return (struct rule){.kind = RULE_SIGNAL};
    if (row.cfa.is_expression ||
        (!from_stack_pointer && row.cfa.base != architecture->frame_pointer) ||
        row.return_column != architecture->return_column || !fits_rule(returned) ||
        !fits_rule(frame_pointer) ||
        row.registers[architecture->stack_pointer].kind != RECOVERY_SAME)
        return (struct rule){.kind = RULE_NEEDS_ROW};
    return (struct rule){from_stack_pointer ? RULE_FROM_STACK_POINTER : RULE_FROM_FRAME_POINTER,
                         row.cfa.offset, returned.value, frame_pointer.value};
}

bool module_ends_call(struct unwind_module *module, uint64_t offset)
{
    get_table(module, SOURCE_EH_FRAME);
    uint64_t address;
    return !module->architecture || module->layout.lacks_code ||
           (layout_address(&module->layout, offset, &address) &&
            module->architecture->ends_call(&module->layout, address));
}

struct rule module_read_rule(struct unwind_module *module, enum arch arch, uint64_t offset,
                             bool is_return)
{
    const struct architecture *architecture = module->architecture;
    struct rule rule = {.kind = RULE_MISSING};
    uint64_t address;
    if (architecture && architecture->arch == arch && architecture->read_rule &&
        layout_address(&module->layout, offset, &address))
        architecture->read_rule(&module->layout, address, is_return, &rule);
    return rule;
}

enum frame_pointer_use unwind_frame_pointer_use(struct unwind_module *module, uint64_t offset)
{
    struct cfi_row row;
    /* The offset may be inside an instruction, where code cannot be recognized by its bytes. */
    if (!module_find_row(module, offset, true, &row) || is_root(&row) || row.is_signal_frame)
        return FRAME_POINTER_UNKNOWN;
    /* Go keeps frame pointers, though its rows go by the stack pointer. */
    if (!row.function.after && atomic_load(&module->is_loaded[SOURCE_DEBUG_FRAME]) &&
        module->go.count)
        return FRAME_POINTER_UNKNOWN;
    const struct architecture *architecture = module->architecture;
    struct recovery saved = row.registers[architecture->frame_pointer];
    struct recovery returned = row.registers[row.return_column];
    if (saved.kind == RECOVERY_AT_EXPRESSION) /* a realigned stack */
        return FRAME_POINTER_KEPT;
    bool has_record = saved.kind == RECOVERY_AT_OFFSET && returned.kind == RECOVERY_AT_OFFSET &&
                      (int64_t)returned.value - saved.value == architecture->word_size;
    /* On x86, code that uses the register for other things often pushes it first all the same. */
    bool points_at_it = !architecture->frame_record_is_on_top ||
                        (!row.cfa.is_expression && row.cfa.base == architecture->frame_pointer);
    return has_record && points_at_it ? FRAME_POINTER_KEPT : FRAME_POINTER_OMITTED;
}
