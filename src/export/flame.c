#include "export/flame.h"

#include "analysis/diff/frame_match.h"
#include "analysis/diff/runs.h"
#include "analysis/profile/caveats.h"
#include "analysis/profile/event_choice.h"
#include "analysis/profile/query.h"
#include "export/names.h"

/* The default rates of stint and perf are within this. */
#define LARGEST_RATE_RATIO 1.05

struct builder {
    struct flame *flame;
    const struct export_job *job;
    bool with_kinds;
    struct frame_table frames;
    struct interner words; /* a kind's byte, then the name */
    uint32_t *word_of_frame;
    struct output scratch;
};

static uint32_t add_word(struct builder *builder, const char *name, enum word_kind kind)
{
    builder->scratch.size = 0;
    output_char(&builder->scratch, (char)(builder->with_kinds ? kind : WORD_USER));
    output_string(&builder->scratch, name);
    return interner_add(&builder->words, builder->scratch.data, builder->scratch.size);
}

static enum word_kind kind_of(const struct location *location, const struct named_frame *frame)
{
    if (location->marker)
        return WORD_MARKER;
    if (frame->level == 'k' || frame->level == 'g')
        return WORD_KERNEL;
    if (location->image && image_key_of(location->image)->kind == IMAGE_JIT)
        return WORD_JIT;
    return frame->inlined ? WORD_INLINED : WORD_USER;
}

static void name_frames(struct builder *builder)
{
    const struct frame_table *frames = &builder->frames;
    builder->word_of_frame = xreallocarray(NULL, frames->frames.count, sizeof(uint32_t));
    for (uint32_t index = 0; index < frames->location_count; index++) {
        struct location_id id = {index};
        size_t count;
        const struct frame_id *expansion = frame_table_expand(frames, id, &count);
        for (size_t i = 0; i < count; i++) {
            const struct named_frame *frame = frame_table_get(frames, expansion[i]);
            AUTO_FREE char *stand_in = frame->unknown ? unnamed_code_name(frame->object) : NULL;
            builder->word_of_frame[expansion[i].index] =
                add_word(builder, stand_in ? stand_in : frame->name,
                         kind_of(catalog_location(builder->job->catalog, id), frame));
        }
    }
}

static void add_lines(struct builder *builder, const struct profile_table *table,
                      const struct renamings *renamings, bool is_base)
{
    struct flame *flame = builder->flame;
    bool named = table->event.is_spans;
    AUTO_FREE uint32_t(*ends)[2] = xcalloc(table->entries.count, sizeof *ends);
    vector_for_each (entry, &table->entries) {
        const char *comm = entry->labels[0].text;
        ends[entry->id][0] =
            add_word(builder, is_base ? renamed_comm(renamings, comm) : comm, WORD_COMMAND);
        ends[entry->id][1] = named ? add_word(builder, entry->labels[1].text, WORD_MARKER) : 0;
    }
    vector_for_each (path, &table->paths) {
        /* Without chains, all that a span's begin gives is the address of its tracepoint. */
        size_t depth = named && !table->event.has_stacks ? 0 : path->depth;
        uint32_t *words = arena_allocate(&flame->arena, (depth + 2) * sizeof *words);
        words[0] = ends[path->owner][0];
        for (size_t i = 0; i < depth; i++)
            words[depth - i] = builder->word_of_frame[path->frames[i].index];
        words[depth + 1] = ends[path->owner][1];
        uint64_t weight = builder->job->options->count ? path->amount.count : path->amount.weight;
        bool has_command = !table->event.lacks_threads;
        vector_push(&flame->lines,
                    (struct flame_line){words + !has_command, has_command + depth + named,
                                        is_base ? 0 : weight, is_base ? weight : 0});
    }
    flame->samples += is_base ? 0 : table->shown.count;
}

static struct error *add_profile(struct builder *builder, struct profile *profile, int event,
                                 const struct renamings *renamings, bool is_base)
{
    const struct export_job *job = builder->job;
    struct query query = {.filter = job->filter, .max_stack = job->options->max_stack};
    TRY(sort_keys_parse(&query.keys, job->options->spans ? "comm,name" : "comm", profile, NULL));
    CLEANUP(profile_table_deinit) struct profile_table table;
    profile_table_build(&table, profile, (uint32_t)event, &builder->frames, &query);
    add_lines(builder, &table, renamings, is_base);
    return NULL;
}

static int compare_words(const void *left, const void *right, void *words)
{
    const char *a = interner_string(words, *(const uint32_t *)left);
    const char *b = interner_string(words, *(const uint32_t *)right);
    int order = strcmp(a + 1, b + 1);
    return order ? order : COMPARE(*a, *b);
}

static void rank_words(struct builder *builder)
{
    struct flame *flame = builder->flame;
    AUTO_VECTOR VECTOR(uint32_t) order = {0};
    for (uint32_t id = 0; id < builder->words.count; id++)
        vector_push(&order, id);
    vector_sort_with(&order, compare_words, &builder->words);
    AUTO_FREE uint32_t *ranks = xcalloc(order.count, sizeof *ranks);
    vector_for_each (id, &order) {
        const char *word = interner_string(&builder->words, *id);
        ranks[*id] = (uint32_t)flame->words.count;
        vector_push(&flame->words, (struct flame_word){arena_string(&flame->arena, word + 1),
                                                       (enum word_kind)word[0]});
    }
    vector_for_each (line, &flame->lines) {
        for (size_t i = 0; i < line->length; i++)
            ((uint32_t *)line->words)[i] = ranks[line->words[i]];
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct flame_line *a = left, *b = right;
    for (size_t i = 0, shorter = MIN(a->length, b->length); i < shorter; i++) {
        if (a->words[i] != b->words[i])
            return COMPARE(a->words[i], b->words[i]);
    }
    return COMPARE(a->length, b->length);
}

static void merge_line(struct flame_line *kept, const struct flame_line *line)
{
    kept->weight += line->weight;
    kept->base_weight += line->base_weight;
}

static double mean_period(const struct profile *profile, int event)
{
    struct amount sum = {0};
    vector_for_each (row, &profile->rows) {
        if (row->key.event == (uint32_t)event)
            amount_add(&sum, (struct amount){row->count, row->weight});
    }
    return (double)sum.weight / (double)MAX(sum.count, 1);
}

static struct error *check_rates(const struct export_options *options, const struct runs *old,
                                 int old_event, const struct runs *new, int new_event)
{
    const struct profile *base = &old->loader->profile, *profile = &new->loader->profile;
    const char *name = profile->events.items[new_event].name;
    TRY(runs_check_rates(old, base->events.items[old_event].name, new, name, &(bool){false}));
    if (!options->count || options->spans)
        return NULL;
    double before = mean_period(base, old_event), after = mean_period(profile, new_event);
    if (MAX(before, after) <= LARGEST_RATE_RATIO * MIN(before, after))
        return NULL;
    return error_create("the base has a sample for each %.0f of %s, and the input for each %.0f, "
                        "so their counts cannot be compared; leave out --count",
                        before, name, after);
}

static struct error *add_profiles(struct builder *builder, const struct runs *new, int event,
                                  const struct runs *old)
{
    struct profile *profile = &new->loader->profile, *base = &old->loader->profile;
    const struct export_options *options = builder->job->options;
    AUTO_FREE int *counterparts = profile_find_counterparts(base, profile, false);
    int base_event = counterparts[event];
    if (options->base.count && base_event < 0)
        return error_create("the base lacks %s; record both with the same event",
                            profile->events.items[event].name);
    if (base_event >= 0)
        TRY(check_rates(options, old, base_event, new, event));
    AUTO_VECTOR struct renamings renamings = {0};
    frame_table_init(&builder->frames, profile->catalog, options->no_inline ? 0 : FRAMES_INLINED);
    profile_warn_of_caveats(profile, &builder->frames);
    if (base_event >= 0)
        frames_match(&builder->frames, base, profile, false, &renamings);
    name_frames(builder);
    if (base_event >= 0)
        TRY(add_profile(builder, base, base_event, &renamings, true));
    TRY(add_profile(builder, profile, event, &renamings, false));
    rank_words(builder);
    vector_sort_unique(&builder->flame->lines, compare_lines, merge_line);
    return NULL;
}

static void builder_deinit(struct builder *builder)
{
    frame_table_deinit(&builder->frames);
    interner_deinit(&builder->words);
    free(builder->word_of_frame);
    output_deinit(&builder->scratch);
}

struct error *flame_build(struct flame *flame, const struct export_job *job, bool with_kinds)
{
    CLEANUP(profile_loader_deinit) struct profile_loader loader, base;
    job->catalog->loads_kernel_early = true;
    profile_loader_init(&loader, job->catalog, job->filter,
                        job->options->spans ? &known_spans : NULL);
    profile_loader_init(&base, job->catalog, job->filter,
                        job->options->spans ? &known_spans : NULL);
    loader.spans.weighs_own_time = base.spans.weighs_own_time = true;
    loader.profile.chosen_event = base.profile.chosen_event = job->options->event;
    struct recording_set bases = job->recordings;
    bases.paths = &job->options->base;
    CLEANUP(runs_deinit) struct runs old = {.loader = &base}, new = {.loader = &loader};
    TRY(recordings_for_each(bases, runs_add, &old));
    TRY(recordings_for_each(job->recordings, runs_add, &new));
    spans_warn_of_unmatched(&loader.spans);

    int event;
    TRY(profile_pick_event(&loader.profile, job->options->event, &event));
    CLEANUP(builder_deinit)
    struct builder builder = {flame, job, with_kinds, .scratch = OUTPUT_MEMORY};
    if (event >= 0) {
        flame->event = loader.profile.events.items[event];
        TRY(add_profiles(&builder, &new, event, &old));
    }
    if (!flame->samples)
        export_warn_of_emptiness(job);
    return NULL;
}

void flame_deinit(struct flame *flame)
{
    vector_deinit(&flame->words);
    vector_deinit(&flame->lines);
    arena_deinit(&flame->arena);
}
