#include "import/frame_handles.h"

#include "base/file.h"
#include "base/parse.h"
#include "image/demangle/signature.h"
#include "perfdata/encode.h"
#include "runtime/runtime.h"

#define MOST_NAME_BYTES ((size_t)512 << 20)
#define LONGEST_PATH 2000
#define LOWEST_KERNEL_ADDRESS UINT64_C(0xffff800000000000)

static bool is_kernel_object(const char *path)
{
    const char *name = path_base_name(path);
    return after_prefix(name, "[kernel.") || after_prefix(name, "vmlinux") ||
           ends_with(name, ".ko") || strstr(name, ".ko.");
}

/* A recording shows the names of generated code as they are given. */
static bool is_generated_code(const char *path)
{
    const char *name = path_base_name(path);
    return ends_with(name, ".map") || after_prefix(name, "jitted-") || runtime_has_object(path);
}

/* Code without a name is called after its object, as in a flame graph. */
static uint32_t describe(struct frame_handles *handles, const struct queued_frame *frame)
{
    const char *keys = handles->keys.data;
    struct frame_name name = {.function = keys + frame->start,
                              .object = keys + frame->object,
                              .file = keys + frame->file,
                              .line = frame->line};
    const char *object = *name.object ? path_base_name(name.object) : "unknown";
    AUTO_FREE char *stand_in =
        *name.function ? NULL : xasprintf(*object == '[' ? "%s" : "[%s]", object);
    name.function = stand_in ?: name.function;
    name.is_language = *name.function != '[' && runtime_has_object(name.object);
    name.has_signature = handles->shortens_signatures &&
                         signature_split(name.function, &(struct signature){0}) &&
                         !is_generated_code(name.object);
    uint32_t number = (uint32_t)handles->known.count - 1;
    encode_named_frame(handles->records, number, &name);
    handles->name_bytes += frame->end - frame->start;
    return (number + 1) |
           (frame->in_kernel || is_kernel_object(name.object) ? HANDLE_IN_KERNEL : 0);
}

static ALWAYS_INLINE struct digest digest_of(const struct imported_frame *frame, bool in_kernel)
{
    struct digest digest = digest_bytes(frame->function.data, frame->function.size);
    digest.high ^= (uint64_t)frame->line << 1 | in_kernel;
    const struct text places[] = {frame->object, frame->file};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        if (!places[i].size)
            continue;
        /* An odd factor for each, so that the texts cannot swap places or cancel out. */
        struct digest part = digest_bytes(places[i].data, places[i].size);
        digest.low += part.low * (2 * i + 3);
        digest.high += part.high * (2 * i + 3);
    }
    return digest;
}

void frame_handles_flush(struct frame_handles *handles)
{
    const size_t count = handles->queued;
    for (size_t i = 0; i < count; i++)
        table_fetch_entry(&handles->known, &handles->queue[i].digest);
    for (size_t i = 0; i < count; i++) {
        struct frame_handle *known = table_get(&handles->known, &handles->queue[i].digest);
        if (UNLIKELY(!known->handle))
            known->handle = describe(handles, &handles->queue[i]);
        *handles->queue[i].handle = known->handle;
    }
    handles->queued = handles->keys.size = 0;
}

/* Gives the offset after it. */
static ALWAYS_INLINE size_t put_text(struct output *keys, struct text text)
{
    output_bytes(keys, text.data, text.size);
    output_char(keys, '\0');
    return keys->size;
}

static bool has_room_for(const struct frame_handles *handles, size_t frames, size_t bytes)
{
    return handles->known.count + frames < MOST_NAMED_FRAMES &&
           handles->name_bytes + bytes <= MOST_NAME_BYTES;
}

const char *frame_handles_queue(struct frame_handles *handles, const struct imported_frame *frame,
                                uint32_t *handle)
{
    if (frame->function.size > LONGEST_FUNCTION_NAME)
        return "a name is longer than the limit of 12,000 bytes";
    if (frame->object.size > LONGEST_PATH || frame->file.size > LONGEST_PATH)
        return "a path is longer than the limit of 2,000 bytes";
    if (handles->queued == MOST_QUEUED_FRAMES ||
        UNLIKELY(!has_room_for(handles, handles->queued, handles->keys.size)))
        frame_handles_flush(handles);
    const bool in_kernel = frame->address >= LOWEST_KERNEL_ADDRESS;
    const struct digest digest = digest_of(frame, in_kernel);
    table_fetch_slot(&handles->known, &digest);
    struct queued_frame *queued = &handles->queue[handles->queued];
    queued->digest = digest;
    queued->start = handles->keys.size;
    queued->object = put_text(&handles->keys, frame->function);
    queued->file = put_text(&handles->keys, frame->object);
    queued->end = put_text(&handles->keys, frame->file);
    queued->line = frame->line;
    queued->in_kernel = in_kernel;
    queued->handle = handle;
    if (UNLIKELY(!has_room_for(handles, 0, 0)) && !table_find(&handles->known, &digest))
        return "the different names are past the limit of 2^24, or of 512 MB";
    handles->queued++;
    return NULL;
}

void frame_handles_deinit(struct frame_handles *handles)
{
    table_deinit(&handles->known);
    output_deinit(&handles->keys);
}
