#include "machine/mappings.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/parse.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/module_path.h"
#include "unwind/unwind.h"

/* Filled on first use, so that a binary which no stack passes through is never opened. */
struct unwind_slot {
    _Atomic(struct unwind_module *) module;
};

static struct bytes load_debug_file(void *image)
{
    return image_debug_bytes(image);
}

struct unwind_module *mapping_unwind_module(const struct mapping *mapping)
{
    struct unwind_module *module = atomic_load(&mapping->unwind->module);
    if (LIKELY(module))
        return module;
    struct unwind_module *made =
        unwind_module_create(image_file_bytes(mapping->image), load_debug_file, mapping->image);
    if (atomic_compare_exchange_strong(&mapping->unwind->module, &module, made))
        return made;
    unwind_module_destroy(made);
    return module;
}

static struct mapping make(struct mapping_maker *maker, const struct image_key *key, uint64_t bias,
                           bool executable)
{
    bool has_file = key->kind == IMAGE_FILE || key->kind == IMAGE_VDSO;
    struct image *image = image_store_get(
        key->kind == IMAGE_JIT ? maker->options.local_images : maker->options.images, key);
    struct mapping mapping = {image, bias, NULL, executable, key->kind == IMAGE_JIT};
    if (executable) {
        struct mapped_image *mapped = table_get(&maker->mapped, &image);
        if (has_file && !mapped->unwind)
            mapped->unwind = NEW(struct unwind_slot);
        mapping.unwind = mapped->unwind;
    }
    return mapping;
}

static struct build_id build_id_for(const struct mapping_maker *maker,
                                    const struct mmap_record *mmap, const char *path)
{
    struct build_id id = {(uint8_t)mmap->build_id.size};
    if (id.size) {
        memcpy(id.bytes, mmap->build_id.data, id.size);
        return id;
    }
    const struct build_id *listed = maker->options.find_build_id(maker->options.context, path);
    return listed ? *listed : id;
}

struct jit_names {
    char path[40], name[40];
};

static struct image_key jit_key(int32_t pid, uint32_t incarnation, struct jit_names *names)
{
    snprintf(names->path, sizeof names->path, "/tmp/perf-%d.map", pid);
    snprintf(names->name, sizeof names->name, "[JIT] tid %d", pid);
    return (struct image_key){.kind = IMAGE_JIT,
                              .path = names->path,
                              .name = names->name,
                              .pid = pid,
                              .incarnation = incarnation};
}

struct image *mapping_jit_image(const struct mapping_maker *maker, int32_t pid,
                                uint32_t incarnation)
{
    struct jit_names names;
    struct image_key key = jit_key(pid, incarnation, &names);
    return image_store_get(maker->options.local_images, &key);
}

struct mapping mapping_for_process(struct mapping_maker *maker, const struct mmap_record *mmap,
                                   int32_t pid, uint32_t incarnation)
{
    bool executable = mmap->protection & PROT_EXEC;
    struct image_key key = {
        .kind = IMAGE_OTHER, .path = mmap->path, .name = path_base_name(mmap->path)};
    if (mapping_is_anonymous(mmap) ||
        (mapping_is_code_buffer(mmap) && !build_id_for(maker, mmap, mmap->path).size)) {
        struct jit_names names;
        if (executable)
            key = jit_key(pid, incarnation, &names);
        return make(maker, &key, 0, executable);
    }
    bool is_vdso = !strcmp(mmap->path, "[vdso]");
    if (after_prefix(key.name, "jit-") && ends_with(key.name, ".dump")) {
        image_store_add_jit_dump_path(maker->options.local_images, pid, mmap->path);
    } else if (is_vdso || mmap->path[0] != '[') {
        key.kind = is_vdso ? IMAGE_VDSO : IMAGE_FILE;
        key.is_32_bit = is_vdso && mmap->start <= UINT32_MAX;
        key.build_id = build_id_for(maker, mmap, key.is_32_bit ? "[vdso32]" : mmap->path);
        /* On a 32-bit machine it has the usual name. */
        if (key.is_32_bit && !key.build_id.size)
            key.build_id = build_id_for(maker, mmap, mmap->path);
        key.inode = key.build_id.size ? 0 : mmap->inode;
        key.inode_generation = key.build_id.size ? 0 : mmap->inode_generation;
    }
    return make(maker, &key, mmap->start - (is_vdso ? 0 : mmap->file_offset), executable);
}

bool mapping_for_kernel(struct mapping_maker *maker, const struct mmap_record *mmap,
                        struct mapping *mapping)
{
    /* Old recordings lack the closing bracket. */
    const char *rest = after_prefix(mmap->path, "[kernel.kallsyms");
    if (rest) {
        const char *listed = maker->options.find_kernel_path(maker->options.context);
        const char *anchor = rest + (*rest != '\0');
        struct image_key key = {
            .kind = IMAGE_KERNEL,
            .path = listed ? listed : KERNEL_NAME,
            .name = listed && strstr(listed, "vmlinux") ? "[kernel.vmlinux]"
                    : listed                            ? path_base_name(listed)
                                                        : KERNEL_NAME,
            .build_id = build_id_for(maker, mmap, listed ? listed : KERNEL_NAME),
            .anchor_symbol = *anchor && mmap->file_offset ? anchor : NULL,
            .anchor_address = mmap->file_offset,
        };
        *mapping = make(maker, &key, 0, true);
        return true;
    }
    if (mmap->path[0] != '/' && mmap->path[0] != '[')
        return false;
    AUTO_FREE char *name = module_name_of_path(mmap->path);
    struct image_key key = {.kind = IMAGE_MODULE,
                            .path = mmap->path,
                            .name = name,
                            .build_id = build_id_for(maker, mmap, mmap->path),
                            .anchor_address = mmap->start};
    *mapping = make(maker, &key, 0, true);
    return true;
}

struct mapping mapping_for_kernel_symbol(struct mapping_maker *maker, const char *name,
                                         uint64_t address)
{
    struct image_key key = {
        .kind = IMAGE_OTHER, .path = name, .name = name, .anchor_address = address};
    return make(maker, &key, 0, true);
}

void mapping_maker_deinit(struct mapping_maker *maker)
{
    vector_for_each (mapped, &maker->mapped) {
        if (mapped->unwind && mapped->unwind->module)
            unwind_module_destroy(mapped->unwind->module);
        free(mapped->unwind);
    }
    table_deinit(&maker->mapped);
}
