#include "runtime/frame_names.h"

#include "base/cursor.h"
#include "base/output.h"

static void encode(const struct frame_name *name, struct output *text)
{
    const char *const parts[] = {name->function, name->object, name->file ?: ""};
    text->size = 0;
    output_u32(text, name->line);
    output_u32(text, name->first_line);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        output_bytes(text, parts[i], strlen(parts[i]) + 1);
}

uint32_t frame_names_add(struct frame_names *names, const struct frame_name *name)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    encode(name, &text);
    uint32_t id;
    pthread_mutex_lock(&names->texts.lock);
    if (!interner_find(&names->texts, text.data, text.size, &id)) {
        if (names->texts.count >= MOST_RUNTIME_FRAMES || names->bytes >= MOST_RUNTIME_NAME_BYTES)
            encode(&(struct frame_name){.function = "[too many names]", .object = name->object},
                   &text);
        else
            names->bytes += text.size;
        id = interner_add(&names->texts, text.data, text.size);
    }
    pthread_mutex_unlock(&names->texts.lock);
    return FIRST_RUNTIME_FRAME + id;
}

/* One past the last number. */
static uint32_t frame_names_end(struct frame_names *names)
{
    pthread_mutex_lock(&names->texts.lock);
    uint32_t count = names->texts.count;
    pthread_mutex_unlock(&names->texts.lock);
    return FIRST_RUNTIME_FRAME + count;
}

bool frame_names_find(struct frame_names *names, uint64_t number, struct frame_name *name)
{
    if (number < FIRST_RUNTIME_FRAME || number >= frame_names_end(names))
        return false;
    struct bytes bytes = interner_bytes(&names->texts, (uint32_t)(number - FIRST_RUNTIME_FRAME));
    struct cursor text = cursor_make(bytes.data, bytes.size, false);
    *name = (struct frame_name){.line = cursor_u32(&text)};
    name->first_line = cursor_u32(&text);
    name->function = cursor_string(&text);
    name->object = cursor_string(&text);
    name->file = cursor_string(&text);
    name->is_language = *name->function != '[';
    return true;
}

void frame_names_deinit(struct frame_names *names)
{
    interner_deinit(&names->texts);
}
