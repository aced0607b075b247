/* Frames that are given by name. An offset is the number of a function, then that of a source line.
 */
#include "base/file.h"
#include "base/output.h"
#include "base/parse.h"
#include "image/demangle/signature.h"
#include "image/store/store.h"

#define LINE_BITS 32

/* A function's identity is its name. A language's function has its file and first line as a second
 * text. One of C++ has an empty second text, and its name with the parameters as a third. */
static void write_identity(struct output *identity, const struct frame_name *name)
{
    const char *text = name->function;
    struct signature parts;
    if (name->is_language) {
        output_string(identity, text);
        output_char(identity, '\0');
        output_printf(identity, "%s:%u", name->file ?: "", name->first_line);
    } else if (name->has_signature && signature_split(text, &parts)) {
        output_bytes(identity, text + parts.name, parts.parameters - parts.name);
        if (ends_with(text, "@plt")) {
            output_string(identity, "@plt");
            return;
        }
        output_repeat(identity, '\0', 2);
        output_bytes(identity, text + parts.name, parts.end - parts.name);
    } else {
        output_string(identity, text);
    }
}

/* NULL if it has only a name. */
static const char *second_text(struct bytes identity)
{
    const char *name = (const char *)identity.data;
    size_t length = strlen(name);
    return length < identity.size ? name + length + 1 : NULL;
}

struct named_place image_store_add_name(struct image_store *store, const struct frame_name *name)
{
    const char *object = name->object && *name->object ? name->object : "[unknown]";
    struct image *image = image_store_get(
        store, &(struct image_key){.kind = IMAGE_NAMED,
                                   .path = object,
                                   .name = *object == '/' ? path_base_name(object) : object});
    AUTO_OUTPUT struct output identity = OUTPUT_MEMORY;
    write_identity(&identity, name);
    if (name->is_language)
        store->has_language = true;
    uint64_t function =
        interner_add_shared(&store->functions, output_as_string(&identity), identity.size);
    AUTO_OUTPUT struct output line = OUTPUT_MEMORY;
    output_u32(&line, name->line);
    output_string(&line, name->file ?: "");
    return (struct named_place){
        image, function << LINE_BITS | interner_add_shared(&store->lines, line.data, line.size)};
}

bool named_find_symbol(struct image *image, uint64_t offset, struct symbol *symbol)
{
    uint64_t function = offset >> LINE_BITS;
    struct bytes identity = interner_bytes(&image->store->functions, (uint32_t)function);
    const char *second = second_text(identity);
    *symbol = (struct symbol){.start = function << LINE_BITS,
                              .end = (function + 1) << LINE_BITS,
                              .name = (const char *)identity.data,
                              .mangled = second && !*second ? second + 1 : NULL};
    return true;
}

size_t named_source_frame(struct image *image, uint64_t offset, struct source_frame *frame)
{
    const char *line = interner_string(&image->store->lines, (uint32_t)offset);
    *frame = (struct source_frame){.file = line + sizeof frame->line};
    memcpy(&frame->line, line, sizeof frame->line);
    return *frame->file ? 1 : 0;
}

bool image_store_has_language(const struct image_store *store)
{
    return store->has_language;
}

struct source_function *image_language_function(struct image *image, uint64_t offset)
{
    if (!image || image->key.kind != IMAGE_NAMED)
        return NULL;
    struct bytes identity =
        interner_bytes(&image->store->functions, (uint32_t)(offset >> LINE_BITS));
    const char *place = second_text(identity);
    return place && *place ? (void *)identity.data : NULL;
}

struct long_names named_long_names(const struct source_function *function)
{
    const char *name = (const char *)function, *place = path_base_name(name + strlen(name) + 1);
    return (struct long_names){
        xasprintf("%s (%.*s)", name, (int)(strrchr(place, ':') - place), place),
        xasprintf("%s (%s)", name, place)};
}
