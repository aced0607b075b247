#include "tui/focus.h"

#include "tui/browser.h"

static void drop(struct focus *focus, size_t index)
{
    struct condition *condition = &focus->conditions.items[index];
    free((char *)condition->subject.text);
    memmove(condition, condition + 1, (--focus->conditions.count - index) * sizeof *condition);
}

static bool is_zoom_on(const struct condition *condition, const char *key)
{
    return !condition->hides && (!key || !strcmp(condition->subject.key, key));
}

bool focus_zoom_out(struct focus *focus, const char *key)
{
    for (size_t i = focus->conditions.count; i--;) {
        if (is_zoom_on(&focus->conditions.items[i], key)) {
            drop(focus, i);
            return true;
        }
    }
    return false;
}

void focus_add(struct focus *focus, struct subject subject, bool hides)
{
    subject.text = xstrdup(subject.text);
    vector_push(&focus->conditions, (struct condition){subject, hides});
}

void focus_unhide(struct focus *focus)
{
    for (size_t i = focus->conditions.count; i--;) {
        if (focus->conditions.items[i].hides)
            drop(focus, i);
    }
}

void focus_deinit(struct focus *focus)
{
    while (focus->conditions.count)
        drop(focus, focus->conditions.count - 1);
    vector_deinit(&focus->conditions);
}

bool focus_zooms_on(const struct focus *focus, const char *key)
{
    vector_for_each (condition, &focus->conditions) {
        if (is_zoom_on(condition, key))
            return true;
    }
    return false;
}

bool condition_accepts(const struct condition *condition, const char *text, int64_t number)
{
    const struct subject *subject = &condition->subject;
    bool same = subject->numbered ? subject->number == number : !strcmp(subject->text, text);
    return same != condition->hides;
}

bool focus_accepts(const struct focus *focus, struct subject subject)
{
    vector_for_each (condition, &focus->conditions) {
        if (!strcmp(condition->subject.key, subject.key) &&
            !condition_accepts(condition, subject.text, subject.number))
            return false;
    }
    return true;
}

void focus_describe(const struct focus *focus, struct output *line)
{
    size_t hidden = 0;
    const char *last_hidden = "";
    vector_for_each (condition, &focus->conditions) {
        const struct subject *subject = &condition->subject;
        hidden += condition->hides;
        if (condition->hides)
            last_hidden = subject->text;
        else if (subject->numbered)
            phrase_add(line, "in %" PRId64 ":%s", subject->number, subject->text);
        else
            phrase_add(line, "in %s", subject->text);
    }
    if (hidden == 1)
        phrase_add(line, "without %s", last_hidden);
    else if (hidden)
        phrase_add(line, "%zu hidden", hidden);
}
