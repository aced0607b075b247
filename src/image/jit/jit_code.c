#include "image/jit/jit_code.h"

#include "base/text_lines.h"
#include "image/address_sort.h"
#include "image/demangle/demangle.h"

#define MOST_NAME_LENGTH 16384
#define MOST_RECORD_SIZE ((size_t)256 << 20)
#define MOST_CODE_SIZE UINT32_MAX
#define FIRST_DUMP_OFFSET (UINT64_C(1) << 62)

#define DUMP_MAGIC 0x4a695444
#define DUMP_HEADER_SIZE 40
#define DUMP_RECORD_HEADER_SIZE 16
#define DUMP_FLAG_PROCESSOR_CLOCK 1
#define DUMP_CODE_LOAD 0
#define DUMP_CODE_MOVE 1
#define DUMP_CODE_LINES 2
#define DUMP_CODE_UNWINDING 4
#define LARGEST_UNWINDING ((uint64_t)1 << 20)
/* V8 pads its header with this, and places lines as if an ELF header came before the code. */
#define V8_PADDING 0xdeadbeef
#define V8_LINE_SHIFT 64

static void give_up(struct jit_code *code, enum jit_format format, const char *problem)
{
    code->streams[format].given_up = true;
    code->problem = problem;
}

static bool has_room(struct jit_code *code, enum jit_format format, size_t count)
{
    if (count >= MOST_JIT_FUNCTIONS)
        give_up(code, format, "it names more than 16,777,216 functions");
    return count < MOST_JIT_FUNCTIONS;
}

static const char *keep_name(struct jit_code *code, const void *name, size_t length)
{
    return arena_substring(&code->names, name, MIN(length, MOST_NAME_LENGTH));
}

/* START SIZE NAME */
static void read_map(struct jit_code *code, struct cursor *text)
{
    for (struct cursor line; next_line(text, &line);) {
        uint64_t start = line_hexadecimal(&line), size = line_hexadecimal(&line);
        if (!cursor_left(&line) || start + MAX(size, 1) < start)
            continue;
        if (!has_room(code, JIT_PERF_MAP, code->map_names.count))
            return;
        vector_push(&code->map_ranges.ranges, (struct interval){start, start + MAX(size, 1)});
        vector_push(&code->map_names, keep_name(code, line.at, cursor_left(&line)));
    }
}

static void add_dump_code(struct jit_code *code, uint64_t time, uint64_t address, uint64_t size,
                          const char *name, struct jit_line_run lines, struct bytes eh_frame)
{
    if (!size || size > MOST_CODE_SIZE || address + size < address ||
        !has_room(code, JIT_DUMP, code->dump_symbols.count))
        return;
    uint64_t offset = FIRST_DUMP_OFFSET;
    if (code->dump_symbols.count) {
        offset = vector_last(&code->dump_symbols)->end;
        /* Threads read the clock before they get their turn to write. */
        time = MAX(time, *vector_last(&code->dump_times));
    }
    vector_push(&code->dump_ranges.ranges, (struct interval){address, address + size});
    vector_push(&code->dump_times, code->dump_has_own_clock ? 0 : time);
    vector_push(&code->dump_symbols, (struct symbol){offset, offset + size, name});
    vector_push(&code->dump_runs, lines);
    vector_push(&code->dump_frames, eh_frame);
}

/* Its .eh_frame comes first, and then an index that one function does not need. V8 writes only the
 * index, for code that keeps a frame pointer. */
static void read_unwinding(struct jit_code *code, struct cursor record)
{
    uint64_t size = cursor_u64(&record), index_size = cursor_u64(&record);
    cursor_u64(&record);
    size -= MIN(size, index_size);
    const uint8_t *eh_frame = cursor_take(&record, size);
    bool is_usable = eh_frame && size && size <= LARGEST_UNWINDING && !record.swap;
    code->next_frame = is_usable ? (struct bytes){arena_copy(&code->names, eh_frame, size), size}
                                 : (struct bytes){0};
    code->dump_unwinds |= is_usable;
}

static void read_dump_record(struct jit_code *code, uint32_t type, struct cursor record)
{
    uint64_t time = cursor_u64(&record);
    if (type == DUMP_CODE_LINES) {
        jit_lines_read(&code->dump_lines, record);
        return;
    }
    if (type == DUMP_CODE_UNWINDING) {
        read_unwinding(code, record);
        return;
    }
    cursor_take(&record, 16); /* pid, tid, and the address again */
    uint64_t address = cursor_u64(&record);
    if (type == DUMP_CODE_LOAD) {
        uint64_t size = cursor_u64(&record);
        cursor_u64(&record);
        const char *name = cursor_string(&record);
        AUTO_FREE char *demangled = code->no_demangle ? NULL : demangle(name);
        name = demangled ?: name;
        if (*name)
            add_dump_code(code, time, address, size, keep_name(code, name, strlen(name)),
                          jit_lines_claim(&code->dump_lines, address), code->next_frame);
        code->next_frame = (struct bytes){0};
    } else if (type == DUMP_CODE_MOVE) {
        uint64_t new_address = cursor_u64(&record), size = cursor_u64(&record);
        uint32_t moved = range_index_find(&code->dump_ranges, address, NO_RANGE).before;
        if (moved != NO_RANGE)
            add_dump_code(code, time, new_address, size, code->dump_symbols.items[moved].name,
                          code->dump_runs.items[moved], code->dump_frames.items[moved]);
    }
}

static bool read_dump_header(struct jit_code *code, struct cursor *input)
{
    if (cursor_left(input) < DUMP_HEADER_SIZE)
        return false;
    bool swap = load_u32(input->at, false) != DUMP_MAGIC;
    uint32_t size = load_u32(input->at + 8, swap);
    if (load_u32(input->at, swap) != DUMP_MAGIC || size < DUMP_HEADER_SIZE) {
        give_up(code, JIT_DUMP, "it does not begin like a jitdump");
        return false;
    }
    if (size > cursor_left(input))
        return false;
    code->dump_swap = swap;
    code->dump_lines.shift = load_u32(input->at + 16, swap) == V8_PADDING ? V8_LINE_SHIFT : 0;
    code->dump_has_own_clock = load_u64(input->at + 32, swap) & DUMP_FLAG_PROCESSOR_CLOCK;
    code->has_dump_header = true;
    input->at += size;
    return true;
}

static void read_dump(struct jit_code *code, struct cursor *input)
{
    if (!code->has_dump_header && !read_dump_header(code, input))
        return;
    input->swap = code->dump_swap;
    while (cursor_left(input) >= DUMP_RECORD_HEADER_SIZE) {
        uint32_t size = load_u32(input->at + 4, input->swap);
        if (size < DUMP_RECORD_HEADER_SIZE || size > MOST_RECORD_SIZE) {
            give_up(code, JIT_DUMP, "a record has an impossible size");
            return;
        }
        if (size > cursor_left(input))
            return;
        struct cursor record = cursor_split(input, size);
        uint32_t type = cursor_u32(&record);
        cursor_u32(&record);
        read_dump_record(code, type, record);
    }
}

static void keep_unfinished(struct jit_stream *stream, const uint8_t *data, size_t size)
{
    if (!size)
        return;
    vector_reserve(&stream->unfinished, stream->unfinished.count + size);
    memmove(stream->unfinished.items + stream->unfinished.count, data, size);
    stream->unfinished.count += size;
}

void jit_code_append(struct jit_code *code, enum jit_format format, struct bytes piece)
{
    struct jit_stream *stream = &code->streams[format];
    if (stream->given_up || !piece.size)
        return;
    struct cursor input = cursor_make(piece.data, piece.size, false);
    if (stream->unfinished.count) {
        keep_unfinished(stream, piece.data, piece.size);
        input = cursor_make(stream->unfinished.items, stream->unfinished.count, false);
    }
    if (format == JIT_DUMP)
        read_dump(code, &input);
    else if (memchr(piece.data, '\n', piece.size))
        read_map(code, &input);
    if (cursor_left(&input) > MOST_RECORD_SIZE && !stream->given_up)
        give_up(code, format, "an entry is longer than 256 MB");
    if (!stream->given_up && input.at != stream->unfinished.items) {
        stream->unfinished.count = 0;
        keep_unfinished(stream, input.at, cursor_left(&input));
    }
}

uint64_t jit_code_offset(struct jit_code *code, uint64_t address, uint64_t time,
                         struct interval *valid)
{
    const uint64_t *times = code->dump_times.items;
    uint32_t limit = (uint32_t)vector_address_rank(&code->dump_times, time);
    struct range_neighbours found = range_index_find(&code->dump_ranges, address, limit);
    if (found.after != NO_RANGE)
        valid->until = MIN(valid->until, times[found.after]);
    if (found.before != NO_RANGE)
        valid->from = MAX(valid->from, times[found.before]);
    /* Code that ran before any was announced there is the first that was: runtimes announce their
     * oldest code late. */
    uint32_t number = found.before != NO_RANGE ? found.before : found.after;
    if (number == NO_RANGE)
        return address;
    return code->dump_symbols.items[number].start + address -
           code->dump_ranges.ranges.items[number].from;
}

bool jit_code_is_reused(struct jit_code *code, uint64_t address)
{
    return range_index_find(&code->dump_ranges, address, 0).after !=
           range_index_find(&code->dump_ranges, address, NO_RANGE).before;
}

bool jit_code_find(struct jit_code *code, uint64_t offset, struct symbol *symbol)
{
    size_t rank = vector_address_rank(&code->dump_symbols, offset);
    if (rank && offset < code->dump_symbols.items[rank - 1].end) {
        *symbol = code->dump_symbols.items[rank - 1];
        return true;
    }
    uint32_t number = range_index_find(&code->map_ranges, offset, NO_RANGE).before;
    if (number == NO_RANGE)
        return false;
    struct interval range = code->map_ranges.ranges.items[number];
    *symbol = (struct symbol){range.from, range.until, code->map_names.items[number]};
    return true;
}

bool jit_code_find_line(const struct jit_code *code, uint64_t offset, struct source_frame *frame)
{
    size_t rank = vector_address_rank(&code->dump_symbols, offset);
    const struct symbol *symbol = rank ? &code->dump_symbols.items[rank - 1] : NULL;
    return symbol && offset < symbol->end &&
           jit_lines_find(&code->dump_lines, code->dump_runs.items[rank - 1],
                          offset - symbol->start, frame);
}

struct jit_unwinding jit_code_find_unwinding(const struct jit_code *code, uint64_t offset)
{
    size_t rank = vector_address_rank(&code->dump_symbols, offset);
    const struct symbol *symbol = rank ? &code->dump_symbols.items[rank - 1] : NULL;
    if (!symbol || offset >= symbol->end)
        return (struct jit_unwinding){0};
    return (struct jit_unwinding){code->dump_frames.items[rank - 1], offset - symbol->start};
}

void jit_code_forget(struct jit_code *code, enum jit_format format)
{
    vector_deinit(&code->streams[format].unfinished);
    code->streams[format].given_up = false;
    if (format == JIT_PERF_MAP) {
        range_index_deinit(&code->map_ranges);
        vector_deinit(&code->map_names);
    } else {
        /* Offsets that were handed out keep their meaning, and newer code wins as ever. */
        code->has_dump_header = false;
    }
}

void jit_code_deinit(struct jit_code *code)
{
    jit_code_forget(code, JIT_PERF_MAP);
    jit_code_forget(code, JIT_DUMP);
    range_index_deinit(&code->dump_ranges);
    vector_deinit(&code->dump_times);
    vector_deinit(&code->dump_symbols);
    vector_deinit(&code->dump_runs);
    vector_deinit(&code->dump_frames);
    jit_lines_deinit(&code->dump_lines);
    arena_deinit(&code->names);
}
