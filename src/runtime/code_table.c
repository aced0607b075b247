#include "runtime/code_table.h"

#include "event/named_frame.h"

#define MOST_DESCRIBED_BYTES ((size_t)48 << 20)
#define MOST_POSITIONS ((size_t)1 << 19)
#define DESCRIPTION_HEAD offsetof(struct code_description, bytes)
#define RESULT_OFFSET(member)                                                                      \
    (offsetof(struct heap_walk, member) - offsetof(struct heap_walk, message_kind))

static const struct runtime_kind *const heap_runtimes[] = {
#define RUNTIME(name)
#define HEAP_RUNTIME(name) [HEAP_RUNTIME_##name] = &name##_runtime,
#include "runtime/runtimes.def"
};

struct described_code {
    const struct runtime_kind *kind;
    size_t size;
    uint8_t bytes[];
};

void code_table_add(struct code_table *table, struct bytes description)
{
    struct cursor cursor = cursor_make(description.data, description.size, false);
    const uint8_t *head = cursor_take(&cursor, DESCRIPTION_HEAD);
    if (!head)
        return;
    uint8_t runtime = head[offsetof(struct code_description, runtime)];
    uint16_t size = load_u16(head + offsetof(struct code_description, size), false);
    uint64_t id = load_u64(head + offsetof(struct code_description, code), false);
    if (runtime >= ARRAY_SIZE(heap_runtimes) || size > cursor_left(&cursor) ||
        code_table_has(table, id))
        return;
    if (table->arena.total > MOST_DESCRIBED_BYTES) {
        uint64_t generation = table->generation;
        code_table_deinit(table);
        *table = (struct code_table){.generation = generation + 1};
    }
    struct described_code *code = arena_allocate(&table->arena, sizeof *code + size);
    *code = (struct described_code){heap_runtimes[runtime], size};
    memcpy(code->bytes, cursor.at, size);
    u64_table_get(&table->descriptions, id)->pointer = code;
}

bool code_table_has(const struct code_table *table, uint64_t code)
{
    return u64_table_find(&table->descriptions, code);
}

/* 0 if the code is not known. */
static uint32_t name_frame(struct code_table *table, struct frame_names *names,
                           struct position_key key)
{
    const struct named_position *known = table_find(&table->positions, &key);
    if (LIKELY(known))
        return known->number;
    const struct u64_entry *entry = u64_table_find(&table->descriptions, key.code);
    const struct described_code *code = entry ? entry->pointer : NULL;
    AUTO_OUTPUT struct output scratch = OUTPUT_MEMORY;
    struct frame_name name = {0};
    if (!code || !code->kind->name_position((struct bytes){code->bytes, code->size}, key.position,
                                            &name, &scratch))
        return 0;
    name.object = code->kind->object;
    if (table->positions.count >= MOST_POSITIONS)
        table_clear(&table->positions);
    return table_get(&table->positions, &key)->number = frame_names_add(names, &name);
}

static void take_loop(const uint8_t *head, struct language_stack *stack)
{
    uint64_t bias = load_u64(head + RESULT_OFFSET(bias), false);
    memcpy(stack->loop, head + RESULT_OFFSET(plan.loop), sizeof stack->loop);
    for (size_t part = 0; part < MOST_LOOP_PARTS; part++) {
        struct interval *loop = &stack->loop[part];
        if (loop->until)
            *loop = (struct interval){loop->from + bias, loop->until + bias};
    }
}

bool code_table_name_walk(struct code_table *table, struct frame_names *names, struct bytes result,
                          struct language_stack *stack)
{
    struct cursor cursor = cursor_make(result.data, result.size, false);
    const uint8_t *head = cursor_take(&cursor, RESULT_OFFSET(frames));
    placed_frames *frames = &stack->frames;
    frames->count = 0;
    if (!head || head[RESULT_OFFSET(outcome)] == HEAP_BROKEN)
        return false;
    stack->is_cut = head[RESULT_OFFSET(outcome)] == HEAP_CUT;
    take_loop(head, stack);
    size_t placed = 0;
    for (uint32_t left = load_u32(head + RESULT_OFFSET(count), false); left; left--) {
        struct position_key key = {.code = cursor_u64(&cursor)};
        key.position = cursor_u64(&cursor);
        uint32_t number = key.code ? name_frame(table, names, key) : 0;
        if (cursor.failed || (key.code && !number)) {
            frames->count = 0;
            return false;
        }
        if (key.code)
            vector_push(frames, (struct placed_frame){.address = named_frame_address(number)});
        for (; !key.code && placed < frames->count; placed++)
            frames->items[placed].place = key.position;
    }
    /* The last frames have no native frame on this stack, as those of a coroutine may not. */
    for (; placed < frames->count; placed++)
        frames->items[placed].place = placed ? frames->items[placed - 1].place : UINT64_MAX;
    return true;
}

void code_table_deinit(struct code_table *table)
{
    table_deinit(&table->descriptions);
    table_deinit(&table->positions);
    arena_deinit(&table->arena);
}
