/* Frames that are given by name. An offset is the number of a function, then that of a source line.
 */
#include "base/file.h"
#include "base/output.h"
#include "image/store/store.h"

#define LINE_BITS 32

struct named_place image_store_add_name(struct image_store *store, const struct frame_name *name)
{
    const char *object = name->object && *name->object ? name->object : "[unknown]";
    struct image *image = image_store_get(
        store, &(struct image_key){.kind = IMAGE_NAMED,
                                   .path = object,
                                   .name = *object == '/' ? path_base_name(object) : object});
    uint64_t function =
        interner_add_shared(&store->functions, name->function, strlen(name->function));
    AUTO_OUTPUT struct output line = OUTPUT_MEMORY;
    output_u32(&line, name->line);
    output_string(&line, name->file ?: "");
    return (struct named_place){
        image, function << LINE_BITS | interner_add_shared(&store->lines, line.data, line.size)};
}

bool named_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol)
{
    uint64_t function = offset >> LINE_BITS;
    *symbol =
        (struct symbol){.start = function << LINE_BITS,
                        .end = (function + 1) << LINE_BITS,
                        .name = interner_string(&image->store->functions, (uint32_t)function)};
    return true;
}

size_t named_source_frame(struct image *image, uint64_t offset, struct source_frame *frame)
{
    const char *line = interner_string(&image->store->lines, (uint32_t)offset);
    *frame = (struct source_frame){.file = line + sizeof frame->line};
    memcpy(&frame->line, line, sizeof frame->line);
    return *frame->file ? 1 : 0;
}
