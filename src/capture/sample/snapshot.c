#include "capture/sample/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/target/target.h"
#include "host/kallsyms_lines.h"
#include "host/maps.h"
#include "host/threads.h"
#include "image/kernel/kallsyms.h"
#include "image/kernel/running.h"
#include "image/live/moved_text.h"
#include "perfdata/encode.h"

/* Finding the real end would take all of kallsyms, which costs 50 ms. No kernel is this large. */
#define KERNEL_SPAN (UINT64_C(256) << 20)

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

static int compare_modules(const void *a, const void *b)
{
    return COMPARE(((const struct running_module *)a)->address,
                   ((const struct running_module *)b)->address);
}

void snapshot_kernel(struct output *output, const struct perf_event_attr *attr)
{
    const char *anchor = NULL;
    uint64_t text = kallsyms_text_start(RUNNING_KALLSYMS, &anchor), span = KERNEL_SPAN;
    if (!text)
        return;
    AUTO_FREE char *name = xasprintf(KERNEL_NAME "%s", anchor);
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

static void put_mapping(struct output *output, const struct perf_event_attr *attr, pid_t pid,
                        const struct maps_line *line, uint64_t time)
{
    bool is_code = line->protection & PROT_EXEC;
    size_t start = record_begin(output, PERF_RECORD_MMAP2,
                                PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA));
    output_u32(output, (uint32_t)pid);
    output_u32(output, (uint32_t)pid);
    output_u64(output, line->from);
    output_u64(output, line->until - line->from);
    output_u64(output, line->offset);
    output_u32(output, line->major);
    output_u32(output, line->minor);
    output_u64(output, line->inode);
    output_u64(output, 0);
    output_u32(output, line->protection);
    output_u32(output, line->is_shared ? MAP_SHARED : MAP_PRIVATE);
    encode_name(output, *line->path ? line->path : "//anon");
    encode_timed_trailer(output, attr, 0, time);
    record_end(output, start);
}

void snapshot_moved_text(struct output *output, const struct perf_event_attr *attr, pid_t pid,
                         uint64_t time)
{
    CLEANUP(moved_text_list_deinit) moved_text_list moved = {0};
    moved_text_find(pid, &moved);
    vector_for_each (line, &moved)
        put_mapping(output, attr, pid, line, time);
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
        CLEANUP(maps_reader_deinit) struct maps_reader maps;
        if (maps_reader_open(&maps, *tid) == EACCES)
            return false;
        size_t lines = 0;
        bool has_anonymous_code = false;
        for (struct maps_line line; maps_reader_next(&maps, &line); lines++) {
            bool is_code = line.protection & PROT_EXEC;
            if (is_code || with_data)
                put_mapping(output, attr, pid, &line, 0);
            has_anonymous_code |= is_code && moved_text_is_anonymous(&line);
        }
        if (has_anonymous_code)
            snapshot_moved_text(output, attr, pid, 0);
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

void snapshot_command_line(struct output *output, pid_t pid, const char *comm, uint64_t time)
{
    char words[LONGEST_RECORDED_WORDS], name[32];
    size_t size = file_read_start(words, sizeof words, "/proc/%d/cmdline", pid);
    /* It ends in a newline. */
    size_t length = file_read_start(name, sizeof name, "/proc/%d/comm", pid);
    if (size && (!comm || (length == strlen(comm) + 1 && !memcmp(name, comm, length - 1))))
        encode_command_line(output, pid, time + 1, (struct bytes){(const uint8_t *)words, size});
}

void snapshot_drop_repeats(struct output *records, u64_table *seen)
{
    size_t kept = 0;
    for (size_t at = 0; at < records->size;) {
        struct record record = record_at((const uint8_t *)records->data + at, false);
        at += record.size;
        if (u64_table_get(seen, hash_bytes(record.data, record.size))->value++)
            continue;
        memmove(records->data + kept, record.data, record.size);
        kept += record.size;
    }
    records->size = kept;
}
