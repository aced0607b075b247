#include "capture/sample/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/target/target.h"
#include "host/threads.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/running.h"
#include "perfdata/encode.h"

/* Finding the real end would take all of kallsyms, which costs 50 ms. No kernel is this large. */
#define KERNEL_SPAN (UINT64_C(256) << 20)
#define LONGEST_LINE 8192

static void fclosep(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* The next blank-separated word of a line, as a number. */
static uint64_t take_number(char **text, int base)
{
    uint64_t value = strtoull(*text, text, base);
    *text += **text != '\0';
    return value;
}

void snapshot_build_ids(struct output *output)
{
    struct build_id id;
    if (build_id_of_running_kernel(&id))
        encode_build_id(output, KERNEL_NAME, &id, true);
    if (build_id_of_running_vdso(&id))
        encode_build_id(output, "[vdso]", &id, false);
    AUTO_VECTOR running_module_list modules = {0};
    running_modules_list(&modules);
    vector_for_each (module, &modules) {
        if (module->address && build_id_of_running_module(module->name, &id))
            encode_build_id(output, module->name, &id, true);
    }
}

static void put_kernel_mapping(struct output *output, const struct perf_event_attr *attr,
                               const char *name, uint64_t address, uint64_t size, uint64_t offset)
{
    size_t start = record_begin(output, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
    output_u32(output, UINT32_MAX);
    output_u32(output, 0);
    output_u64(output, address);
    output_u64(output, size);
    output_u64(output, offset);
    encode_name(output, name);
    encode_trailer(output, attr, 0);
    record_end(output, start);
}

/* The symbol that starts the kernel's text is among the first lines. */
static uint64_t find_anchor(const char **name)
{
    CLEANUP(fclosep) FILE *file = fopen("/proc/kallsyms", "re");
    uint64_t start = 0;
    for (char line[LONGEST_LINE]; file && fgets(line, sizeof line, file);) {
        char *rest = line;
        uint64_t address = take_number(&rest, 16);
        if (!strcmp(rest + (*rest != '\0'), " _text\n")) {
            *name = KERNEL_NAME "_text";
            return address;
        }
        if (!strcmp(rest + (*rest != '\0'), " _stext\n")) {
            *name = KERNEL_NAME "_stext";
            start = address;
        } else if (start && address > start) {
            break;
        }
    }
    return start;
}

static int compare_modules(const void *a, const void *b)
{
    return COMPARE(((const struct running_module *)a)->address,
                   ((const struct running_module *)b)->address);
}

void snapshot_kernel(struct output *output, const struct perf_event_attr *attr)
{
    const char *name = NULL;
    uint64_t text = find_anchor(&name), span = KERNEL_SPAN;
    if (!text)
        return;
    AUTO_VECTOR running_module_list modules = {0};
    running_modules_list(&modules);
    vector_sort(&modules, compare_modules);
    vector_for_each (module, &modules)
        span = module->address > text ? MIN(span, module->address - text) : span;
    put_kernel_mapping(output, attr, name, text, span, text);
    /* A module's size counts its data too, which new kernels keep elsewhere. */
    vector_for_each (module, &modules) {
        uint64_t room =
            module == vector_last(&modules) ? module->size : module[1].address - module->address;
        if (module->address)
            put_kernel_mapping(output, attr, module->name, module->address, MIN(module->size, room),
                               0);
    }
}

static void put_thread(struct output *output, const struct perf_event_attr *attr, pid_t pid,
                       pid_t tid)
{
    AUTO_FREE char *name = thread_name(tid);
    if (!name)
        return;
    size_t start = record_begin(output, PERF_RECORD_COMM, 0);
    output_u32(output, (uint32_t)pid);
    output_u32(output, (uint32_t)tid);
    encode_name(output, name);
    encode_trailer(output, attr, 0);
    record_end(output, start);
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". */
static void put_mapping(struct output *output, const struct perf_event_attr *attr, pid_t pid,
                        char *line, bool with_data)
{
    uint64_t from = take_number(&line, 16), until = take_number(&line, 16);
    if (strlen(line) < 5 || (line[2] != 'x' && !with_data))
        return;
    uint32_t protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                          (line[2] == 'x' ? PROT_EXEC : 0);
    uint32_t flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    line += 5;
    size_t start = record_begin(output, PERF_RECORD_MMAP2,
                                PERF_RECORD_MISC_USER |
                                    (protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA));
    output_u32(output, (uint32_t)pid);
    output_u32(output, (uint32_t)pid);
    output_u64(output, from);
    output_u64(output, until - from);
    output_u64(output, take_number(&line, 16));
    output_u32(output, (uint32_t)take_number(&line, 16));
    output_u32(output, (uint32_t)take_number(&line, 16));
    output_u64(output, take_number(&line, 10));
    output_u64(output, 0);
    output_u32(output, protection);
    output_u32(output, flags);
    line += strspn(line, " ");
    line[strcspn(line, "\n")] = '\0';
    encode_name(output, *line ? line : "//anon");
    encode_trailer(output, attr, 0);
    record_end(output, start);
}

bool snapshot_process(struct output *output, const struct perf_event_attr *attr, pid_t pid,
                      bool with_data)
{
    AUTO_VECTOR int_list tids = {0};
    threads_list(pid, &tids);
    vector_for_each (tid, &tids)
        put_thread(output, attr, pid, *tid);
    /* A main thread that has exited shows no mappings, so the others are asked in turn. */
    vector_for_each (tid, &tids) {
        AUTO_FREE char *path = xasprintf("/proc/%d/maps", *tid);
        CLEANUP(fclosep) FILE *file = fopen(path, "re");
        if (!file && errno == EACCES)
            return false;
        size_t lines = 0;
        for (char line[LONGEST_LINE]; file && fgets(line, sizeof line, file); lines++)
            put_mapping(output, attr, pid, line, with_data);
        if (lines)
            break;
    }
    return true;
}

void snapshot_cgroups(struct output *output, const struct perf_event_attr *attr)
{
    AUTO_CLOSE int root = -1;
    if (error_discard(target_open_cgroup("/", &root)))
        return;
    CLEANUP(string_list_deinit) string_list paths = {0};
    string_list_add(&paths, "");
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        AUTO_FREE char *folder = xasprintf("/proc/self/fd/%d%s", root, path);
        CLEANUP(string_list_deinit) string_list names = {0};
        struct stat status;
        if (stat(folder, &status) || !S_ISDIR(status.st_mode) ||
            error_discard(file_list_folder(folder, &names)))
            continue;
        size_t start = record_begin(output, PERF_RECORD_CGROUP, 0);
        output_u64(output, status.st_ino);
        encode_name(output, *path ? path : "/");
        encode_trailer(output, attr, 0);
        record_end(output, start);
        vector_for_each (name, &names)
            vector_push(&paths, xasprintf("%s/%s", path, *name));
    }
}
