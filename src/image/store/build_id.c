#include "base/file.h"
#include "base/output.h"
#include "image/kernel/running.h"

#define MOST_NOTES_FILE 65536

void build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < MIN(id->size, BUILD_ID_MOST); i++) {
        *text++ = digits[id->bytes[i] >> 4];
        *text++ = digits[id->bytes[i] & 15];
    }
    *text = '\0';
}

char *build_id_text(struct bytes id)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    for (size_t i = 0; i < id.size; i++)
        output_printf(&text, "%02x", id.data[i]);
    return output_take_string(&text);
}

void build_id_format_entry(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
    struct build_id padded = *id;
    if (id->size == 1)
        padded = (struct build_id){.size = BUILD_ID_MOST, .bytes = {id->bytes[0]}};
    build_id_format(&padded, text);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
    if (a->size != b->size && (!a->size || !b->size || MAX(a->size, b->size) != BUILD_ID_MOST))
        return false;
    for (size_t i = 0; i < BUILD_ID_MOST; i++) {
        if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
            return false;
    }
    return true;
}

static bool take_build_id(struct elf_file *file, struct build_id *id)
{
    *id = file ? file->build_id : (struct build_id){0};
    elf_file_destroy(file);
    return id->size;
}

bool build_id_of_file(int fd, struct build_id *id)
{
    return take_build_id(elf_file_open_fd(fd), id);
}

static bool build_id_of_notes_file(const char *path, struct build_id *id)
{
    AUTO_FREE char *notes = NULL;
    size_t size = 0;
    *id = (struct build_id){0};
    if (!error_discard(file_read(path, MOST_NOTES_FILE, &notes, &size)))
        *id = build_id_shorten(build_id_in_notes((struct bytes){(uint8_t *)notes, size}, false));
    return id->size;
}

bool build_id_of_running_kernel(struct build_id *id)
{
    return build_id_of_notes_file("/sys/kernel/notes", id);
}

bool build_id_of_running_module(const char *name, struct build_id *id)
{
    *id = (struct build_id){0};
    if (strchr(name, '/'))
        return false;
    name += name[0] == '[';
    AUTO_FREE char *path =
        xasprintf("/sys/module/%.*s/notes/.note.gnu.build-id", (int)strcspn(name, "]"), name);
    return build_id_of_notes_file(path, id);
}

bool build_id_of_running_vdso(struct build_id *id)
{
    return take_build_id(running_vdso_open(), id);
}
