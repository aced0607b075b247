#include "tui/screens/grouping.h"
#include "event/lacks.h"

static const struct grouping {
    const char *name;
    const char *of_samples, *of_spans;
} groupings[] = {
    {"Function, in total", "dso,sym", "dso,sym"},
    {"Thread", "tid", "tid"},
    {"Process", "tgid", "tgid"},
    {"Command", "comm", "comm"},
    {"Object", "dso", "dso"},
    {"Total", "name", "name"},
    {"Each thread in detail", "tid,dso,sym", "tid,name"},
    {"Each process in detail", "tgid,dso,sym", "tgid,name"},
};

struct error *parse_collected_keys(const struct profile_view *view, const char *text,
                                   struct sort_keys *keys)
{
    const struct profile *profile = view->profile;
    /* Without events, parsing changes no more than these flags. */
    struct profile trial = {.by_cpu = profile->by_cpu,
                            .without_chains = profile->without_chains,
                            .fields = profile->fields};
    TRY(sort_keys_parse(keys, text, &trial, NULL));
    if (trial.by_cpu != profile->by_cpu || trial.without_chains != profile->without_chains ||
        (sort_keys_detail(keys) & FRAMES_LINES && !view->frames->has_lines))
        return error_create("that was not collected; start again with --sort %s", text);
    return NULL;
}

/* A grouping from the list that only ends in the object does as well without one. */
static struct error *parse_choice(const struct profile_view *view, const char *text, bool is_typed,
                                  struct sort_keys *keys)
{
    unsigned lacks = !is_typed && strchr(text, ',') ? ~(unsigned)LACKS_OBJECTS : ~0u;
    vector_for_each (event, &view->profile->events)
        lacks &= event->lacks;
    TRY(lacks_check_keys(view->profile->events.count ? lacks : 0, "the input", text));
    return parse_collected_keys(view, text, keys);
}

bool choose_keys(struct browser *browser, const struct profile_view *view, bool of_spans,
                 struct sort_keys *keys)
{
    AUTO_VECTOR item_list items = {0};
    vector_push(&items, (struct list_item){"", "As at the start"});
    for (const struct grouping *row = groupings; row < groupings + ARRAY_SIZE(groupings); row++)
        vector_push(&items,
                    (struct list_item){of_spans ? row->of_spans : row->of_samples, row->name});
    char typed[128] = "";
    vector_push(&items, (struct list_item){typed, "Other keys, as for --sort"});
    int chosen = browser_choose(browser, "Group by", &items, 0);
    if (chosen < 0 || (items.items[chosen].label == typed &&
                       !browser_ask(browser, "Keys:", typed, sizeof typed, NULL)))
        return false;
    *keys = view->query.keys;
    const char *text = items.items[chosen].label;
    CLEANUP(error_destroyp)
    struct error *error = chosen ? parse_choice(view, text, text == typed, keys) : NULL;
    if (error)
        browser_say(browser, "%s", error->message);
    return !error;
}

void describe_keys(const struct sort_keys *keys, struct output *line)
{
    phrase_add(line, "by");
    for (size_t i = 0; i < keys->count; i++)
        output_printf(line, "%c%s", i ? ',' : ' ', keys->keys[i].name);
}

size_t leading_key(const struct sort_keys *keys)
{
    size_t last = keys->count - 1;
    while (last && keys->keys[last].style == LABEL_FIELD)
        last--;
    return last;
}

void add_key_columns(struct outline *outline, const struct sort_keys *keys,
                     const struct focus *focus, int first_id)
{
    for (size_t step = 0; step < keys->count; step++) {
        size_t i = (leading_key(keys) + keys->count - step) % keys->count;
        const struct sort_key *key = &keys->keys[i];
        const char *heading = !strcmp(key->json_name, "dso") ? "Object" : key->heading;
        if (!step || !focus_zooms_on(focus, key->json_name))
            outline_add_column(outline,
                               (struct column){first_id + (int)i, heading + strspn(heading, " "),
                                               step ? COLUMN_TEXT : COLUMN_TREE,
                                               .expendable = step && key->per_frame ? 2 : 0});
    }
}

struct subject label_subject(const struct sort_key *key, struct label label)
{
    return (struct subject){key->json_name, label.text, label.number,
                            key->style == LABEL_THREAD || key->style == LABEL_CPU};
}

uint64_t text_identity(const char *text)
{
    return hash_bytes(text, strlen(text));
}

uint64_t frame_identity(const struct named_frame *frame)
{
    return hash_u64(text_identity(frame->name) + frame->start) ^ text_identity(frame->object) ^
           hash_u64((uint64_t)frame->line << 1 | frame->inlined);
}

uint64_t labels_identity(const struct profile_table *table, const struct label *labels)
{
    uint64_t identity = 0;
    for (size_t i = 0; i < table->query.keys.count; i++) {
        struct frame_id frame = {(uint32_t)labels[i].number};
        identity =
            hash_u64(identity) ^ (table->query.keys.keys[i].style == LABEL_SYMBOL
                                      ? frame_identity(frame_table_get(table->frames, frame))
                                      : text_identity(labels[i].text) + (uint64_t)labels[i].number);
    }
    return identity;
}
