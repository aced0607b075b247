/* Writes what an argument points at, by the tables of structures. What is pointed at from there
 * lies in the pieces that follow, in the order in which it is written. */
#include "syscall/decoder.h"

struct decoder {
    enum arch arch;
    struct output *output;
    struct cursor inner_pieces;
    bool is_late;
};

size_t element_size(enum arch arch, const struct syscall_argument *pointer)
{
    switch (pointer->kind) {
    case SYSCALL_STRUCTURE:
        return syscall_structures[arch][pointer->table].size;
    case SYSCALL_SIGNAL_INFO:
        return SIGNAL_INFO_SIZE;
    case SYSCALL_SIGNALS:
        return sizeof(uint64_t);
    case SYSCALL_INT:
    case SYSCALL_WAIT_STATUS:
        return sizeof(int32_t);
    default:
        return 1;
    }
}

static uint64_t load(const uint8_t *data, size_t size)
{
    return size == 2   ? load_u16(data, false)
           : size == 4 ? load_u32(data, false)
                       : load_u64(data, false);
}

static bool write_piece(struct decoder *decoder, const struct syscall_argument *pointer,
                        struct piece piece);
static void write_element(struct decoder *decoder, const struct syscall_argument *type,
                          const uint8_t *data, size_t size);

/* The next piece, if it is that of this address or descriptor. */
static struct piece take_inner(struct decoder *decoder, uint64_t address)
{
    struct cursor rest = decoder->inner_pieces;
    struct piece piece = contents_next(&rest);
    if (piece.head.argument != COPY_INNER || piece.head.address != (uint32_t)address)
        return (struct piece){0};
    decoder->inner_pieces = rest;
    return piece;
}

static void write_inner(struct decoder *decoder, const struct syscall_argument *pointer,
                        uint64_t address)
{
    struct piece piece = take_inner(decoder, address);
    if (!piece.bytes.data || !write_piece(decoder, pointer, piece))
        write_hex(address, decoder->output);
}

static void write_structure(struct decoder *decoder, enum structure_name name, size_t first,
                            const uint8_t *data)
{
    const struct structure *structure = &syscall_structures[decoder->arch][name];
    struct output *output = decoder->output;
    bool is_list = !*structure->fields->name;
    output_string(output, is_list ? "[" : "{ ");
    for (size_t i = first; i < structure->count; i++) {
        const struct syscall_argument *field = &structure->fields[i];
        if (field->is_filled && !decoder->is_late)
            continue;
        output_string(output, i > first ? ", " : "");
        if (!is_list) {
            output_char(output, '.');
            output_string(output, field->name);
            output_string(output, ": ");
        }
        if (field->is_pointer)
            write_inner(decoder, field, load(data + field->offset, field->size));
        else
            write_element(decoder, field, data + field->offset, field->size);
    }
    output_string(output, is_list ? "]" : " }");
}

void write_plain_structure(enum arch arch, enum structure_name name, size_t first,
                           const uint8_t *data, struct output *output)
{
    write_structure(&(struct decoder){arch, output}, name, first, data);
}

static void write_element(struct decoder *decoder, const struct syscall_argument *type,
                          const uint8_t *data, size_t size)
{
    if (type->kind == SYSCALL_STRUCTURE)
        write_structure(decoder, type->table, 0, data);
    else if (type->kind == SYSCALL_SIGNAL_INFO)
        write_structure(decoder, signal_info_form(data), 0, data);
    else if (type->kind == SYSCALL_FD)
        write_descriptor((int)load(data, size), take_inner(decoder, load(data, size)),
                         decoder->output);
    else
        write_value(decoder->arch, type, load(data, size), size, decoder->output);
}

/* A single number gets brackets too, so that it does not pass for the argument itself. */
static bool write_elements(struct decoder *decoder, const struct syscall_argument *pointer,
                           struct piece piece)
{
    size_t size = element_size(decoder->arch, pointer), count = piece.bytes.size / size;
    if (pointer->copy.source == COUNT_ONE && pointer->kind != SYSCALL_INT) {
        if (count)
            write_element(decoder, pointer, piece.bytes.data, size);
        return count;
    }
    output_char(decoder->output, '[');
    for (size_t i = 0; i < count; i++) {
        output_string(decoder->output, i ? ", " : "");
        write_element(decoder, pointer, piece.bytes.data + i * size, size);
    }
    output_string(decoder->output, piece.head.is_cut ? ", ...]" : "]");
    return true;
}

static void write_words(struct piece piece, struct output *output)
{
    const uint8_t *at = piece.bytes.data, *end = at + MIN(piece.bytes.size, COPY_LONGEST_WORDS);
    bool is_first = piece.head.kind != PIECE_LATER_WORDS;
    output_string(output, is_first ? "[" : "[?");
    for (; at < end; is_first = false) {
        const uint8_t *stop = memchr(at, 0, (size_t)(end - at));
        output_string(output, is_first ? "" : ", ");
        syscall_decode_string((struct bytes){at, (size_t)((stop ?: end) - at)}, output);
        if (!stop) {
            output_string(output, "...]");
            return;
        }
        at = stop + 1;
    }
    bool is_cut = piece.head.is_cut || piece.bytes.size > COPY_LONGEST_WORDS;
    output_string(output, is_cut ? ", ...]" : "]");
}

static void write_fd_set(struct piece piece, struct output *output)
{
    const char *separator = "";
    output_char(output, '[');
    for (size_t fd = 0; fd < piece.bytes.size * 8; fd++) {
        if (piece.bytes.data[fd / 8] >> fd % 8 & 1) {
            output_string(output, separator);
            output_unsigned(output, fd, 0);
            separator = " ";
        }
    }
    output_string(output, piece.head.is_cut ? " ...]" : "]");
}

static bool write_piece(struct decoder *decoder, const struct syscall_argument *pointer,
                        struct piece piece)
{
    switch (pointer->kind) {
    case SYSCALL_STRING:
    case SYSCALL_TEXT:
    case SYSCALL_DATA:
        (pointer->kind == SYSCALL_DATA ? write_data : syscall_decode_string)(piece.bytes,
                                                                             decoder->output);
        output_string(decoder->output, piece.head.is_cut ? "..." : "");
        return true;
    case SYSCALL_WORDS:
        write_words(piece, decoder->output);
        return true;
    case SYSCALL_FD_SET:
        write_fd_set(piece, decoder->output);
        return true;
    case SYSCALL_SOCKADDR:
        if (piece.bytes.size >= sizeof(uint16_t))
            syscall_decode_sockaddr(piece.bytes, decoder->output);
        return piece.bytes.size >= sizeof(uint16_t);
    default:
        return write_elements(decoder, pointer, piece);
    }
}

bool write_pointed(const struct syscall_event *event, const struct syscall_argument *pointer,
                   unsigned index, struct output *output)
{
    struct piece piece = contents_find(event->contents, index);
    if (!piece.bytes.data)
        return false;
    /* The ready descriptors replace those that were asked about, and both matter. */
    if (pointer->kind == SYSCALL_FD_SET && piece.head.is_late) {
        struct piece asked = contents_find_early(event->contents, index);
        if (asked.bytes.data) {
            write_fd_set(asked, output);
            output_string(output, " => ");
        }
    }
    struct decoder decoder = {event->arch, output, piece.rest, piece.head.is_late};
    return write_piece(&decoder, pointer, piece);
}
