#include "image/code.h"

#include <sys/stat.h>

#include "base/file.h"
#include "image/store/store.h"

const char *image_code(struct image *image, uint64_t start, uint64_t end, struct code *code)
{
    static const char *const without_file[] = {
        [IMAGE_MODULE] = "stint does not disassemble kernel modules",
        [IMAGE_JIT] = "stint does not disassemble JIT code",
        [IMAGE_NAMED] = "the recording has only its name",
        [IMAGE_OTHER] = "no file lies behind this memory",
    };
    *code = (struct code){0};
    if (without_file[image->key.kind])
        return without_file[image->key.kind];
    const struct elf_file *file = image_file(image);
    if (!file)
        return image->file_problem;
    if (file->lacks_code)
        return "only its names were read, from the memory of its process; give the file with "
               "--symfs";
    if (image_link_address(image, start, &code->address))
        code->bytes = elf_bytes_at_address(file, code->address);
    code->bytes.size = MIN(code->bytes.size, end - start);
    code->arch = elf_arch(file);
    return code->bytes.size ? NULL : "the file holds no code at this address";
}

int64_t image_built_by(struct image *image)
{
    const struct image_store *store = image->store;
    const struct elf_file *file = image_file(image);
    AUTO_FREE char *path =
        image->key.kind == IMAGE_KERNEL && store->options.vmlinux
            ? xstrdup(store->options.vmlinux)
            : xasprintf("%s%s", store->options.symfs ? store->options.symfs : "", image->key.path);
    AUTO_CLOSE int fd = file ? file_open_regular(path) : -1;
    struct build_id id = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) ||
        (file->build_id.size &&
         !(build_id_of_file(fd, &id) && build_id_equal(&id, &file->build_id))))
        return store->recording_modified;
    return status.st_mtime;
}
