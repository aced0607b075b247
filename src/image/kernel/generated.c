#include "image/kernel/generated.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/table.h"
#include "host/kallsyms_lines.h"
#include "image/kernel/kallsyms.h"

#define MOST_SUBPROGRAMS 256

static int call_bpf(int command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

static void add_sizes(uint32_t id, u64_table *sizes)
{
    uint64_t addresses[MOST_SUBPROGRAMS] = {0};
    uint32_t lengths[MOST_SUBPROGRAMS] = {0};
    struct bpf_prog_info info = {.nr_jited_ksyms = MOST_SUBPROGRAMS,
                                 .jited_ksyms = (uintptr_t)addresses,
                                 .nr_jited_func_lens = MOST_SUBPROGRAMS,
                                 .jited_func_lens = (uintptr_t)lengths};
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_id = id;
    AUTO_CLOSE int fd = call_bpf(BPF_PROG_GET_FD_BY_ID, &attr);
    attr.info.bpf_fd = (uint32_t)fd;
    attr.info.info_len = sizeof info;
    attr.info.info = (uintptr_t)&info;
    if (fd < 0 || call_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr))
        return;
    for (size_t i = 0; i < MIN(info.nr_jited_ksyms, MOST_SUBPROGRAMS); i++)
        u64_table_get(sizes, addresses[i])->value = lengths[i];
}

/* By address. kallsyms has none, and nameless code such as a seccomp filter may come next. */
static void list_program_sizes(u64_table *sizes)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    for (; !call_bpf(BPF_PROG_GET_NEXT_ID, &attr); attr.start_id = attr.next_id)
        add_sizes(attr.next_id, sizes);
}

static bool starts_with(struct cursor text, const char *prefix)
{
    return cursor_left(&text) >= strlen(prefix) && !memcmp(text.at, prefix, strlen(prefix));
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(((const struct generated_function *)a)->address,
                   ((const struct generated_function *)b)->address);
}

void generated_functions_list(generated_function_list *functions)
{
    AUTO_TABLE u64_table sizes = {0};
    CLEANUP(mapped_file_deinit) struct mapped_file file = {0};
    list_program_sizes(&sizes);
    mapped_file_open(&file, RUNNING_KALLSYMS);
    struct cursor text = cursor_make(file.bytes.data, file.bytes.size, false);
    for (struct kallsyms_line line; kallsyms_next_line(&text, &line);) {
        bool is_bpf = starts_with(line.module, "[bpf]");
        if (!line.address || !(is_bpf || starts_with(line.module, "[__builtin__")))
            continue;
        const struct u64_entry *size = u64_table_find(&sizes, line.address);
        struct generated_function function = {.address = line.address,
                                              .size =
                                                  (uint32_t)(size ? size->value : KALLSYMS_PAGE),
                                              .is_bpf = is_bpf};
        memcpy(function.name, line.name.at, MIN(cursor_left(&line.name), sizeof function.name - 1));
        vector_push(functions, function);
    }
    vector_sort(functions, compare_addresses);
    for (size_t i = 0; i + 1 < functions->count; i++) {
        struct generated_function *function = &functions->items[i];
        function->size = (uint32_t)MIN(function->size, function[1].address - function->address);
    }
}
