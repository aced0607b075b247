#include "analysis/annotate/annotation.h"

#define LARGEST_FUNCTION ((size_t)4 << 20)

/* One copy of a function's code. A frame has several if it was inlined, rebuilt or recompiled. */
struct body {
    struct {
        struct image *image;
        uint64_t start;
    } key;
    struct location_id location; /* any within it */
    uint64_t weight;
};

struct sampled {
    uint64_t offset;
    struct amount amount;
};

struct line_entry {
    struct {
        const char *file;
        uint64_t number;
    } key;
    struct annotated_line *line;
};

struct builder {
    struct annotation *annotation;
    const struct hot_spots *spots;
    struct image *image;
    struct symbol symbol;
    uint64_t shift; /* an address less its offset */
    VECTOR(struct sampled) samples;
};

static int compare_bodies(const struct body *a, const struct body *b)
{
    const struct image_key *left = image_key_of(a->key.image), *right = image_key_of(b->key.image);
    int order = COMPARE(b->weight, a->weight);
    order = order ? order : strcmp(left->path, right->path);
    order = order ? order : memcmp(&left->build_id, &right->build_id, sizeof left->build_id);
    return order ? order : COMPARE(a->key.start, b->key.start);
}

static bool find_hottest_body(const struct hot_spots *spots, const struct hot_function *function,
                              struct body *hottest)
{
    AUTO_TABLE TABLE(struct body) bodies = {0};
    for (size_t i = 0; i < function->spot_count; i++) {
        const struct hot_spot *spot = &function->spots[i];
        const struct location *location = catalog_location(spots->catalog, spot->location);
        struct symbol symbol;
        if (!location->image || !image_find_symbol(location->image, location->offset, &symbol))
            continue;
        struct body wanted = {{location->image, symbol.start}};
        struct body *body = table_get(&bodies, &wanted.key);
        body->location = spot->location;
        body->weight += spot->amount.weight;
    }
    vector_for_each (body, &bodies) {
        if (body == bodies.items || compare_bodies(body, hottest) < 0)
            *hottest = *body;
    }
    return bodies.count;
}

static bool is_same_code(const struct image *a, const struct image *b)
{
    const struct image_key *left = image_key_of(a), *right = image_key_of(b);
    return a == b || (left->kind == IMAGE_FILE && left->build_id.size &&
                      build_id_equal(&left->build_id, &right->build_id));
}

static int compare_sampled(const void *left, const void *right)
{
    return COMPARE(((const struct sampled *)left)->offset, ((const struct sampled *)right)->offset);
}

static void gather_samples(struct builder *builder, const struct hot_function *function)
{
    struct annotation *annotation = builder->annotation;
    struct interval range = {builder->symbol.start, builder->symbol.end};
    for (size_t i = 0; i < function->spot_count; i++) {
        const struct hot_spot *spot = &function->spots[i];
        const struct location *location = catalog_location(builder->spots->catalog, spot->location);
        if (spot->amount.count && location->image &&
            is_same_code(location->image, builder->image) &&
            interval_holds(range, location->offset)) {
            vector_push(&builder->samples, (struct sampled){location->offset, spot->amount});
            amount_add(&annotation->amount, spot->amount);
        }
    }
    vector_sort(&builder->samples, compare_sampled);
    if (annotation->amount.count < function->amount.count)
        warnings_add(&annotation->notes, "other_builds",
                     "%" PRIu64 " more samples of %s fell in other builds of it, and are left out; "
                     "pick one with -i, --pid or --time",
                     function->amount.count - annotation->amount.count, annotation->function);
}

static const char *name_target(const struct builder *builder, const struct decoded *decoded)
{
    bool by_link_address =
        decoded->target_kind == TARGET_DATA && image_key_of(builder->image)->kind != IMAGE_KERNEL;
    uint64_t place = by_link_address ? decoded->target : decoded->target - builder->shift;
    struct symbol symbol;
    if (!(by_link_address ? image_find_variable : image_find_symbol)(builder->image, place,
                                                                     &symbol))
        return NULL;
    return place == symbol.start ? symbol.name
                                 : arena_printf(&builder->annotation->arena, "%s+0x%" PRIx64,
                                                symbol.name, place - symbol.start);
}

static void disassemble(struct builder *builder, struct disassembler *disassembler,
                        struct code code)
{
    struct annotation *annotation = builder->annotation;
    size_t unknown = 0;
    for (size_t at = 0; at < code.bytes.size;) {
        struct bytes rest = {code.bytes.data + at, code.bytes.size - at};
        struct decoded decoded = disassembler_decode(disassembler, rest, code.address + at);
        struct annotated_instruction instruction = {code.address + at,   {rest.data, decoded.size},
                                                    "(unknown)",         "",
                                                    decoded.target_kind, decoded.target};
        if (decoded.mnemonic) {
            instruction.mnemonic = arena_string(&annotation->arena, decoded.mnemonic);
            instruction.operands = arena_string(&annotation->arena, decoded.operands);
        }
        if (decoded.target_kind)
            instruction.target_name = name_target(builder, &decoded);
        vector_push(&annotation->instructions, instruction);
        unknown += !decoded.mnemonic;
        at += decoded.size;
    }
    if (unknown)
        warnings_add(&annotation->notes, "unknown_instructions",
                     "Capstone does not know %zu of the instructions of %s; 'objdump -d' may",
                     unknown, annotation->function);
}

static struct error *add_instructions(struct builder *builder, bool intel)
{
    struct code code;
    const char *problem =
        image_code(builder->image, builder->symbol.start, builder->symbol.end, &code);
    if (problem)
        return error_create("%s", problem);
    builder->shift = code.address - builder->symbol.start;
    if (code.bytes.size > LARGEST_FUNCTION)
        return error_create("the function is larger than 4 MB");
    CLEANUP(disassembler_destroyp) struct disassembler *disassembler = NULL;
    TRY(disassembler_create(code.arch, intel, &disassembler));
    disassemble(builder, disassembler, code);
    if (image_key_of(builder->image)->kind == IMAGE_KERNEL)
        warnings_add(&builder->annotation->notes, "patched_kernel",
                     "kernel code is shown as vmlinux has it; the kernel rewrites some "
                     "instructions as it runs");
    return NULL;
}

/* A sample that no instruction holds gets a row of its own. Those come last, so the order stays. */
static void place_samples(struct builder *builder)
{
    struct annotation *annotation = builder->annotation;
    size_t next = 0;
    vector_for_each (sample, &builder->samples) {
        uint64_t address = sample->offset + builder->shift;
        const struct annotated_instruction *all = annotation->instructions.items;
        while (next < annotation->instructions.count &&
               address - all[next].address >= MAX(all[next].bytes.size, 1))
            next++;
        if (next == annotation->instructions.count)
            vector_push(&annotation->instructions,
                        (struct annotated_instruction){address, .mnemonic = "", .operands = ""});
        amount_add(&annotation->instructions.items[next].amount, sample->amount);
    }
}

static void mark_jump_targets(struct annotation *annotation)
{
    AUTO_TABLE u64_table targets = {0};
    vector_for_each (instruction, &annotation->instructions) {
        if (instruction->target_kind == TARGET_JUMP)
            u64_table_get(&targets, instruction->target);
    }
    vector_for_each (instruction, &annotation->instructions)
        instruction->is_jumped_to = u64_table_find(&targets, instruction->address);
}

static struct annotated_line *add_line(struct annotation *annotation, struct source_files *files,
                                       const struct source_frame *frame)
{
    const struct source_file *file = source_files_get(files, frame->file);
    struct annotated_line *line = ARENA_NEW(&annotation->arena, struct annotated_line);
    *line = (struct annotated_line){frame->file, frame->line, .inlined = frame->function};
    if (frame->line <= file->lines.count)
        line->text = arena_string(&annotation->arena, file->lines.items[frame->line - 1]);
    else if (!file->problem)
        warnings_add(&annotation->notes, "changed_source",
                     "%s has fewer lines than it was compiled with; build and record again",
                     file->path);
    vector_push(&annotation->lines, line);
    return line;
}

static void note_sources(const struct builder *builder, const struct source_files *files)
{
    struct annotation *annotation = builder->annotation;
    int64_t built = image_built_by(builder->image);
    vector_for_each (file, &files->list) {
        if (file->problem)
            warnings_add(&annotation->notes, "no_source", "%s is not shown, because %s", file->path,
                         file->problem);
        else if (built && file->modified > built)
            warnings_add(&annotation->notes, "changed_source",
                         "%s is newer than %s, so its lines may not match the code; build and "
                         "record again",
                         file->path, annotation->object);
    }
    if (!files->list.count && image_file_bytes(builder->image).size)
        warnings_add(&annotation->notes, "no_source",
                     "there are no source lines for %s in %s; compile with -g, or install its "
                     "debug symbols",
                     annotation->function, annotation->object);
}

static int compare_lines(const void *left, const void *right)
{
    const struct annotated_line *a = *(struct annotated_line *const *)left;
    const struct annotated_line *b = *(struct annotated_line *const *)right;
    int order = COMPARE(b->amount.weight, a->amount.weight);
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : COMPARE(a->number, b->number);
}

static void add_lines(const struct builder *builder, struct source_places places)
{
    struct annotation *annotation = builder->annotation;
    CLEANUP(source_files_deinit) struct source_files files = {places};
    AUTO_TABLE TABLE(struct line_entry) known = {0};
    vector_for_each (instruction, &annotation->instructions) {
        struct source_frame frames[2];
        if (!image_source_frames(builder->image, instruction->address - builder->shift, true,
                                 frames, ARRAY_SIZE(frames)) ||
            !frames[0].file || !frames[0].line)
            continue;
        struct line_entry wanted = {{frames[0].file, frames[0].line}};
        struct line_entry *entry = table_get(&known, &wanted.key);
        if (!entry->line)
            entry->line = add_line(annotation, &files, &frames[0]);
        amount_add(&entry->line->amount, instruction->amount);
        instruction->line = entry->line;
    }
    vector_sort(&annotation->lines, compare_lines);
    note_sources(builder, &files);
}

static void annotate_body(struct annotation *annotation, const struct hot_spots *spots,
                          const struct body *body, const struct annotation_options *options)
{
    size_t count;
    const struct frame_id *frames = frame_table_expand(spots->frames, body->location, &count);
    struct builder builder = {annotation, spots, body->key.image};
    image_find_symbol(builder.image, catalog_location(spots->catalog, body->location)->offset,
                      &builder.symbol);
    annotation->function = frame_table_get(spots->frames, frames[count - 1])->name;
    gather_samples(&builder, hot_spots_of(spots, frames[count - 1]));
    bool is_named = image_key_of(builder.image)->kind == IMAGE_NAMED;
    CLEANUP(error_destroyp)
    struct error *error = is_named ? NULL : add_instructions(&builder, options->intel);
    if (error)
        warnings_add(&annotation->notes, "no_code", "there is no disassembly of %s: %s",
                     annotation->object, error->message);
    place_samples(&builder);
    mark_jump_targets(annotation);
    add_lines(&builder, options->sources);
    vector_deinit(&builder.samples);
    /* A frame that is only a name has lines, but no addresses. */
    if (is_named)
        annotation->instructions.count = 0;
    if (is_named && !annotation->lines.count)
        warnings_add(&annotation->notes, "no_code",
                     "the recording has only the name of %s, and no lines", annotation->function);
}

void annotation_build(struct annotation *annotation, const struct hot_spots *spots,
                      struct frame_id frame, const struct annotation_options *options)
{
    const struct named_frame *named = frame_table_get(spots->frames, frame);
    const struct hot_function *function = hot_spots_of(spots, frame);
    *annotation =
        (struct annotation){named->name, named->object, spots->event.name, .whole = spots->whole};
    struct body body = {0};
    if (!find_hottest_body(spots, function, &body)) {
        struct image *image = catalog_location(spots->catalog, function->spots[0].location)->image;
        const char *reason = image ? image_symbols_missing(image) : "no binary was mapped there";
        annotation->amount = function->amount;
        warnings_add(&annotation->notes, "no_code", "%s of %s lies in no known function%s%s",
                     named->name, named->object, reason ? ": " : "", reason ? reason : "");
        return;
    }
    annotate_body(annotation, spots, &body, options ? options : &(struct annotation_options){0});
    if (named->inlined)
        warnings_add(&annotation->notes, "inlined",
                     "%s is inlined; this is %s, which holds most of its samples", named->name,
                     annotation->function);
}

void annotation_deinit(struct annotation *annotation)
{
    vector_deinit(&annotation->instructions);
    vector_deinit(&annotation->lines);
    warnings_deinit(&annotation->notes);
    arena_deinit(&annotation->arena);
}
