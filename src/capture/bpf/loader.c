#include "capture/bpf/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "capture/bpf/type_extract.h"

static int print_libbpf_message(UNUSED enum libbpf_print_level level, const char *format,
                                va_list arguments)
{
    return vfprintf(stderr, format, arguments);
}

struct error *bpf_loader_begin(struct bpf_loader *loader)
{
    *loader = (struct bpf_loader){
        .options = {.sz = sizeof loader->options, .btf_custom_path = loader->types_path},
        .types = memfd_create("kernel types", MFD_CLOEXEC)};
    if (loader->types < 0)
        return error_system(errno, "cannot make a file in memory");
    snprintf(loader->types_path, sizeof loader->types_path, "/proc/self/fd/%d", loader->types);
    /* Unlike a plain array, this kind needs privilege everywhere. */
    AUTO_CLOSE int trial = bpf_map_create(BPF_MAP_TYPE_LRU_HASH, NULL, 4, 4, 1, NULL);
    if (trial < 0)
        return error_advise(error_system(errno, "cannot use BPF"),
                            "run as root, or with CAP_BPF and CAP_PERFMON");
    libbpf_set_print(getenv("STINT_BPF_LOG") ? print_libbpf_message : NULL);
    return NULL;
}

void bpf_loader_deinit(struct bpf_loader *loader)
{
    closep(&loader->types);
}

struct error *bpf_loader_load(const struct bpf_loader *loader, struct bpf_object_skeleton *skeleton,
                              const char *needs)
{
    struct error *error = type_extract_write(bpf_object__btf(*skeleton->obj), loader->types);
    if (!error && (bpf_object__load_skeleton(skeleton) || bpf_object__attach_skeleton(skeleton)))
        error = error_system(errno, "the kernel does not take the BPF programs");
    return error ? error_advise(error,
                                "they need %s with BTF, and CAP_BPF and CAP_PERFMON; "
                                "STINT_BPF_LOG=1 shows why",
                                needs)
                 : NULL;
}

uint64_t bpf_loader_skipped_runs(const struct bpf_program *program)
{
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof info;
    return bpf_program__autoload(program) &&
                   !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size)
               ? info.recursion_misses
               : 0;
}
