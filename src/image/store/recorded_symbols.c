#include "image/store/recorded_symbols.h"

#include "image/address_sort.h"
#include "image/demangle/demangle.h"
#include "image/store/store.h"

/* Several times what a kernel has. */
#define MOST_RECORDED_SYMBOLS ((size_t)1 << 19)

void image_add_recorded_symbol(struct image *image, struct recorded_symbol symbol)
{
    const struct image_options *options = &image->store->options;
    bool is_kernel = image->key.kind == IMAGE_KERNEL;
    struct symbol known;
    if ((!is_kernel && image->key.kind != IMAGE_MODULE) || options->kallsyms ||
        (is_kernel && options->vmlinux) || image->recorded.count == MOST_RECORDED_SYMBOLS ||
        image_find_recorded_symbol(image, symbol.from, &known))
        return;
    AUTO_FREE char *demangled = options->no_demangle ? NULL : demangle(symbol.name);
    symbol.name = store_printf(image->store, "%s", demangled ?: symbol.name);
    vector_push(&image->recorded, symbol);
}

void image_sort_recorded_symbols(struct image *image)
{
    if (image->recorded_sorted != image->recorded.count)
        vector_sort_by_address(&image->recorded);
    image->recorded_sorted = image->recorded.count;
}

bool image_has_recorded_symbols(const struct image *image)
{
    return image->recorded_sorted;
}

bool image_find_recorded_symbol(const struct image *image, uint64_t address, struct symbol *symbol)
{
    const struct recorded_symbol *all = image->recorded.items;
    size_t rank = address_rank(all, image->recorded_sorted, sizeof *all, address);
    if (!rank || address >= all[rank - 1].end)
        return false;
    *symbol = (struct symbol){
        .start = all[rank - 1].start, .end = all[rank - 1].end, .name = all[rank - 1].name};
    return true;
}
