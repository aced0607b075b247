#include "tui/screens/profile_model.h"

#include "analysis/profile/event_choice.h"
#include "tui/feed.h"

/* Building a table of more rows than this takes long enough to be worth a word. */
#define MANY_ROWS 200000

/* A condition that is put to each sample. */
struct test {
    const struct condition *condition;
    struct sort_key key; /* zeroed for KEY_LEVEL */
};

struct sieve {
    const struct profile_view *view;
    VECTOR(struct test) tests;
};

static bool has_rows(const struct profile *profile, uint32_t event)
{
    vector_for_each (row, &profile->rows) {
        if (row->key.event == event)
            return true;
    }
    return false;
}

bool profile_model_step_event(struct profile_model *model, int step)
{
    const struct profile *profile = model->view.profile;
    size_t count = profile->events.count;
    for (size_t i = 1; i < count; i++) {
        uint32_t event = (uint32_t)((model->event + (step > 0 ? i : count - i)) % count);
        if (has_rows(profile, event)) {
            model->event = event;
            return true;
        }
    }
    return false;
}

static void open_first_event(struct profile_model *model)
{
    AUTO_VECTOR int_list events = {0};
    error_discard(profile_list_events(model->view.profile, NULL, &events));
    model->event = events.count ? (uint32_t)events.items[0] : 0;
}

void profile_model_init(struct profile_model *model, const struct profile_view *view)
{
    *model = (struct profile_model){*view, .query = view->query, .graph = view->style->graph,
                                    .least_percent = view->style->least_percent};
    open_first_event(model);
}

static void forget_tables(struct profile_model *model)
{
    for (struct cached_table *slot = model->cache; slot < model->cache + CACHED_TABLES; slot++) {
        if (slot->last_use)
            profile_table_deinit(&slot->table);
        slot->last_use = 0;
    }
}

void profile_model_replace(struct profile_model *model, struct snapshot *snapshot,
                           const struct profile *profile, const struct frame_table *frames)
{
    bool was_empty = !model->view.profile->rows.count;
    forget_tables(model);
    snapshot_release(model->snapshot);
    model->snapshot = snapshot;
    model->view.profile = profile;
    model->view.frames = frames;
    /* The table of locks stays in sight while only idle waits have come. */
    if (was_empty && profile->rows.count && !has_rows(profile, model->event) &&
        !profile->events.items[model->event].is_spans)
        open_first_event(model);
}

void profile_model_deinit(struct profile_model *model)
{
    forget_tables(model);
    snapshot_release(model->snapshot);
    focus_deinit(&model->focus);
}

bool profile_model_has_chains(const struct profile_model *model)
{
    const struct profile *profile = model->view.profile;
    return model->event < profile->events.count && !profile->without_chains &&
           profile->events.items[model->event].has_stacks;
}

static const char *level_text(const struct named_frame *frame)
{
    return frame->level == 'k' ? LEVEL_KERNEL : "";
}

static bool is_on_level(const struct condition *condition)
{
    return !strcmp(condition->subject.key, KEY_LEVEL);
}

static bool sift(void *context, const struct profile_row *row)
{
    const struct sieve *sieve = context;
    const struct profile_view *view = sieve->view;
    size_t count;
    const struct frame_id *own = frame_table_expand(
        view->frames, catalog_stack(view->profile->catalog, row->key.stack).own, &count);
    vector_for_each (test, &sieve->tests) {
        struct label_source source = {view->profile, view->frames, &row->key,
                                      own[test->key.needs_lines ? 0 : count - 1], test->key.field};
        struct label label =
            test->key.label
                ? test->key.label(&source)
                : (struct label){level_text(frame_table_get(view->frames, source.frame))};
        if (!condition_accepts(test->condition, label.text, label.number))
            return false;
    }
    return true;
}

/* Gives a signature of the tests. */
static uint64_t plan_tests(const struct profile_model *model, const struct sort_keys *exempt,
                           struct sieve *sieve)
{
    uint64_t signature = 0;
    vector_for_each (condition, &model->focus.conditions) {
        const struct subject *subject = &condition->subject;
        if (sort_keys_have(exempt, is_on_level(condition) ? "sym" : subject->key))
            continue;
        /* In JSON a process is "pid", which as a sort key is perf's word for a thread. */
        const char *name = strcmp(subject->key, "pid") ? subject->key : "tgid";
        struct sort_keys keys = {0};
        if (!is_on_level(condition) &&
            error_discard(parse_collected_keys(&model->view, name, &keys)))
            continue;
        vector_push(&sieve->tests, (struct test){condition, keys.keys[0]});
        signature =
            hash_u64(signature ^ text_identity(subject->key)) ^ text_identity(subject->text);
        signature = hash_u64(signature + 2 * (uint64_t)subject->number + condition->hides);
    }
    return signature;
}

static const struct profile_table *find_table(struct profile_model *model, struct query query,
                                              const struct sort_keys *exempt)
{
    const struct profile *profile = model->view.profile;
    if (model->event >= profile->events.count)
        return NULL;
    struct sieve sieve = {&model->view};
    uint64_t signature = plan_tests(model, exempt, &sieve) + 2 * model->event + query.children;
    for (size_t i = 0; i < query.keys.count; i++)
        signature = hash_u64(signature) ^ text_identity(query.keys.keys[i].json_name);
    struct cached_table *slot = model->cache;
    for (struct cached_table *other = slot; other < model->cache + CACHED_TABLES; other++) {
        bool found = other->last_use && other->signature == signature;
        slot = found || other->last_use < slot->last_use ? other : slot;
        if (found)
            break;
    }
    if (!slot->last_use || slot->signature != signature) {
        if (slot->last_use)
            profile_table_deinit(&slot->table);
        if (profile->rows.count > MANY_ROWS)
            browser_show_busy("Grouping");
        query.accepts = sieve.tests.count ? sift : NULL;
        query.context = &sieve;
        profile_table_build(&slot->table, profile, model->event, model->view.frames, &query);
        slot->signature = signature;
    }
    slot->last_use = ++model->uses;
    vector_deinit(&sieve.tests);
    return &slot->table;
}

const struct profile_table *profile_model_table(struct profile_model *model)
{
    return find_table(model, model->query, &model->query.keys);
}

const struct profile_table *profile_model_chains(struct profile_model *model)
{
    struct query query = model->query;
    if (model->focus.conditions.count) {
        query.children = false;
        error_discard(parse_collected_keys(&model->view, "host", &query.keys));
    }
    return find_table(model, query, &(struct sort_keys){0});
}

void profile_model_find_spots(const struct profile_model *model, struct hot_spots *spots)
{
    struct sieve sieve = {&model->view};
    struct sort_keys of_code = {0};
    error_discard(parse_collected_keys(&model->view, "dso,sym", &of_code));
    plan_tests(model, &of_code, &sieve);
    hot_spots_init(spots, model->view.profile->catalog, model->view.frames);
    hot_spots_count(
        spots, model->view.profile, model->event,
        &(struct query){.filter = model->query.filter, .accepts = sift, .context = &sieve});
    vector_deinit(&sieve.tests);
}

bool profile_model_lists(const struct profile_model *model, const struct profile_table *table,
                         const struct entry *entry)
{
    const struct sort_keys *keys = &table->query.keys;
    for (size_t i = 0; model->focus.conditions.count && i < keys->count; i++) {
        struct label label = entry->labels[i];
        if (!focus_accepts(&model->focus, label_subject(&keys->keys[i], label)))
            return false;
        if (keys->keys[i].style != LABEL_SYMBOL)
            continue;
        const struct named_frame *frame =
            frame_table_get(table->frames, (struct frame_id){(uint32_t)label.number});
        if (!focus_accepts(&model->focus, (struct subject){KEY_LEVEL, level_text(frame)}))
            return false;
    }
    return true;
}

void profile_model_describe(const struct profile_model *model, const struct profile_table *table,
                            struct output *subject, struct output *manner)
{
    if (model->view.scope)
        phrase_add(manner, "%s", model->view.scope);
    focus_describe(&model->focus, manner);
    if (model->relative)
        phrase_add(manner, "shares of these");
    if (!table)
        return;
    size_t events = 0, place = 0;
    vector_for_each (event, &model->view.profile->events) {
        events += !event->is_dummy;
        place = event == &model->view.profile->events.items[model->event] ? events : place;
    }
    phrase_add(subject, "%s", table->event.name);
    if (events > 1)
        output_printf(subject, " (%zu/%zu, Tab)", place, events);
    phrase_add(subject, "%" PRIu64 " %s", table->whole.count,
               table->event.is_spans ? "spans" : "samples");
}
