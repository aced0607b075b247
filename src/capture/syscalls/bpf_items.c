#include "capture/syscalls/bpf_items.h"

#include <linux/magic.h>

#include "syscall/contents.h"
#include "syscall/decode.h"

#define PIDFS_MAGIC 0x50494446
#define REMOVED " (deleted)"

void bpf_items_plan(const struct syscall_selection *selection, const struct copy_options *options,
                    struct call_plan plans[2][TRACER_NUMBERS])
{
    const enum arch arches[] = {ARCH_NATIVE, syscall_compat_arch(ARCH_NATIVE)};
    for (size_t i = 0; i < ARRAY_SIZE(arches); i++) {
        for (int number = 0; number < TRACER_NUMBERS; number++) {
            plans[i][number] = copy_plan(arches[i], number, options);
            plans[i][number].selected = syscall_selection_has(selection, arches[i], number);
        }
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
    struct inode_facts inode = {0};
    memcpy(&inode, contents.data, MIN(contents.size, sizeof inode - 1));
    if (inode.magic == SOCKFS_MAGIC || inode.magic == PIPEFS_MAGIC)
        output_printf(path, "%s:[%llu]", inode.magic == SOCKFS_MAGIC ? "socket" : "pipe",
                      inode.number);
    else if (inode.magic == PIDFS_MAGIC)
        output_string(path, "anon_inode:[pidfd]");
    else if (inode.magic == NSFS_MAGIC)
        output_printf(path, "namespace:[%llu]", inode.number);
    else if (inode.magic == ANON_INODE_FS_MAGIC)
        output_printf(path, "anon_inode:%s", inode.name);
    else
        output_printf(path, "/%s" REMOVED, inode.name);
}

static void write_descriptor(struct piece piece, struct output *text)
{
    if (piece.head.kind == PIECE_INODE) {
        write_inode(piece.bytes, text);
    } else if (piece.head.kind == PIECE_SOCKET) {
        struct socket_facts socket = {0};
        memcpy(&socket, piece.bytes.data, MIN(piece.bytes.size, sizeof socket));
        syscall_decode_socket(&socket, text);
    } else {
        write_path(piece.bytes, text);
        output_string(text, piece.head.kind == PIECE_REMOVED_PATH ? REMOVED : "");
    }
}

/* The kernel has put the interpreter and the script's path in place of the first word. */
static void add_script_words(struct output *contents, struct piece words, struct bytes script)
{
    struct cursor rest = cursor_make(words.bytes.data, words.bytes.size, false);
    words.head.kind = PIECE_LATER_WORDS;
    for (cursor_string(&rest); script.data && cursor_left(&rest);) {
        const char *word = cursor_string(&rest);
        if (strlen(word) == script.size && !memcmp(word, script.data, script.size)) {
            contents_add(contents, words.head, (struct bytes){rest.at, cursor_left(&rest)});
            return;
        }
    }
}

struct bytes bpf_items_read(struct bpf_items *reader, const struct call_copy *copy)
{
    struct output *contents = &reader->contents, *text = &reader->text;
    struct cursor pieces = cursor_make(copy->pieces, copy->used, false);
    contents->fd = text->fd = -1;
    contents->size = 0;
    for (struct piece piece, before = {0}; (piece = contents_next(&pieces)).bytes.data;
         before = piece) {
        if (piece.head.kind == PIECE_SCRIPT_WORDS) {
            add_script_words(contents, piece, before.bytes);
            continue;
        }
        if (piece.head.kind >= PIECE_PATH) {
            text->size = 0;
            write_descriptor(piece, text);
            piece.head.kind = PIECE_TEXT;
            piece.bytes = output_contents(text);
        }
        contents_add(contents, piece.head, piece.bytes);
    }
    return output_contents(contents);
}

void bpf_items_deinit(struct bpf_items *reader)
{
    output_deinit(&reader->contents);
    output_deinit(&reader->text);
}
