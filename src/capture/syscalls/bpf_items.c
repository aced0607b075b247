#include "capture/syscalls/bpf_items.h"

#include <linux/magic.h>

#include "base/cursor.h"

#define PIDFS_MAGIC 0x50494446

static struct call_plan plan_call(const struct syscall *call, bool selected)
{
    static const uint8_t items[SYSCALL_NEVER + 1] = {
        [SYSCALL_FD] = ITEM_PATH,
        [SYSCALL_STRING] = ITEM_STRING,
        [SYSCALL_SOCKADDR] = ITEM_SOCKADDR,
        [SYSCALL_SOCKADDR_OUT] = ITEM_SOCKADDR_OUT,
    };
    struct call_plan plan = {selected, call && !strncmp(call->name, "execve", strlen("execve"))};
    for (unsigned i = 0; call && i < call->argument_count; i++)
        plan.items[i] = items[call->arguments[i].kind];
    return plan;
}

void bpf_items_plan(const struct syscall_selection *selection,
                    struct call_plan plans[2][TRACER_NUMBERS])
{
    const enum arch arches[] = {ARCH_NATIVE, syscall_compat_arch(ARCH_NATIVE)};
    for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
        for (int number = 0; number < TRACER_NUMBERS; number++)
            plans[i][number] = plan_call(syscall_find(arches[i], number),
                                         syscall_selection_has(selection, arches[i], number));
    }
}

static void write_path(struct bytes parts, struct output *path)
{
    if (!parts.size)
        output_char(path, '/');
    for (size_t end = parts.size; end;) {
        const uint8_t *before = memrchr(parts.data, 0, end - 1);
        size_t start = before ? (size_t)(before - parts.data) + 1 : 0;
        output_char(path, '/');
        output_bytes(path, parts.data + start, end - 1 - start);
        end = start;
    }
}

/* As /proc/PID/fd names a file that is in no folder. */
static void write_inode(struct bytes contents, struct output *path)
{
    struct inode_item inode = {0};
    memcpy(&inode, contents.data, MIN(contents.size, sizeof inode - 1));
    if (inode.magic == SOCKFS_MAGIC || inode.magic == PIPEFS_MAGIC)
        output_printf(path, "%s:[%llu]", inode.magic == SOCKFS_MAGIC ? "socket" : "pipe",
                      inode.number);
    else if (inode.magic == PIDFS_MAGIC)
        output_string(path, "anon_inode:[pidfd]");
    else if (inode.magic == NSFS_MAGIC)
        output_printf(path, "namespace:[%llu]", inode.number);
    else
        output_printf(path, "%s%s", inode.magic == ANON_INODE_FS_MAGIC ? "anon_inode:" : "/",
                      inode.name);
}

void bpf_items_read(struct bpf_items *reader, const struct ring_record *record,
                    struct syscall_event *event)
{
    struct cursor items = cursor_make(record->items, record->used, false);
    while (cursor_left(&items) >= sizeof(struct item_header)) {
        struct item_header header;
        memcpy(&header, cursor_take(&items, sizeof header), sizeof header);
        struct bytes contents = {cursor_take(&items, header.size), header.size};
        if (!contents.data || header.argument >= TRACER_ARGUMENTS)
            return;
        if (header.kind == ITEM_PATH || header.kind == ITEM_INODE) {
            struct output *path = &reader->paths[header.argument];
            path->fd = -1;
            path->size = 0;
            (header.kind == ITEM_PATH ? write_path : write_inode)(contents, path);
            contents = (struct bytes){(const uint8_t *)output_as_string(path), path->size};
        }
        event->contents[header.argument] = contents;
        event->truncated |= (unsigned)header.truncated << header.argument;
    }
}

void bpf_items_deinit(struct bpf_items *reader)
{
    for (size_t i = 0; i < ARRAY_SIZE(reader->paths); i++)
        output_deinit(&reader->paths[i]);
}
