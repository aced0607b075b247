#include "import/script_line.h"

#include <ctype.h>

#include "base/parse.h"

/* perf pads these to a width, which tells a thread from a period, and an address from both. */
#define COMM_WIDTH 16
#define TID_WIDTH 5
#define WIDE_TID_WIDTH 7
#define TIME_WIDTH 13
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 16
#define LONGEST_COMM 64
#define LARGEST_CPU 65535
#define FIRST_PAGE_END 0x1000
#define INLINED " (inlined)"

struct word {
    const char *at, *end;
    size_t width; /* with the blanks before it, less the one that parts it from its neighbour */
};

struct scan {
    const char *at;
    size_t blanks; /* before `at`, as if the line began after a separator */
};

static inline struct word peek(const struct scan *words)
{
    struct word word = {words->at};
    while (*word.at == ' ')
        word.at++;
    while (UNLIKELY(is_blank(*word.at)))
        word.at++;
    for (word.end = word.at; (unsigned char)*word.end > ' ';)
        word.end++;
    while (*word.end != ' ' && UNLIKELY(*word.end && !is_blank(*word.end)))
        word.end++;
    word.width = (size_t)(word.end - words->at) + words->blanks - 1;
    return word;
}

static bool take(struct scan *words, struct word word)
{
    *words = (struct scan){word.end};
    return true;
}

/* Where the number ends; NULL unless it has from 1 to 19 digits. */
static const char *decimal(const char *at, uint64_t *value)
{
    const char *start = at;
    for (*value = 0; is_digit(*at); at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at > start && at - start < 20 ? at : NULL;
}

static int hex_digit(char c)
{
    return is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static const char *hexadecimal(const char *at, uint64_t *value)
{
    const char *start = at;
    for (*value = 0; hex_digit(*at) >= 0; at++)
        *value = *value << 4 | (uint64_t)hex_digit(*at);
    return at > start && at - start <= ADDRESS_WIDTH ? at : NULL;
}

static const char *task_id(const char *at, int32_t *id)
{
    uint64_t value;
    const char *end = decimal(at + (*at == '-'), &value);
    *id = *at == '-' ? -1 : (int32_t)value;
    return end && (*at == '-' ? value == 1 : value < 4u << 20) ? end : NULL;
}

/* Whether a number of this width, where the layout has one that perf pads to `least`, is rather
 * the last word of the command. */
static bool ends_comm(unsigned layout, size_t width, size_t least)
{
    return layout & START_PADDED && layout & START_COMM && width < least;
}

static bool take_task(struct scan *words, unsigned layout, struct sample_start *start)
{
    struct word word = peek(words);
    const char *at = task_id(word.at, &start->tid);
    if (layout & START_PID) {
        start->pid = start->tid;
        at = at && *at == '/' ? task_id(at + 1, &start->tid) : NULL;
    }
    if (at != word.end || word.width >= ADDRESS_WIDTH ||
        (!(layout & START_PID) && ends_comm(layout, word.width, TID_WIDTH)))
        return false;
    bool is_padded = word.width >= TID_WIDTH && word.width <= WIDE_TID_WIDTH;
    start->fit += layout & START_PID ? 12 : is_padded ? 6 : 3;
    return take(words, word);
}

static bool take_cpu(struct scan *words, struct sample_start *start)
{
    struct word word = peek(words);
    uint64_t cpu;
    const char *at = *word.at == '[' ? decimal(word.at + 1 + (word.at[1] == '-'), &cpu) : NULL;
    if (!at || *at != ']' || at + 1 != word.end || word.end - word.at < 5 || cpu > LARGEST_CPU)
        return false;
    start->cpu = word.at[1] == '-' ? UINT32_MAX : (uint32_t)cpu;
    start->fields |= START_CPU;
    return take(words, word);
}

/* Only its padding tells it from the last word of a command. */
static bool take_misc(struct scan *words, struct sample_start *start)
{
    struct word word = peek(words);
    if (word.end == word.at || word.at + strspn(word.at, "KUHGgMESp") != word.end)
        return false;
    start->fit += !*word.end || after_prefix(word.end, "     ") ? 2 : -1;
    return take(words, word);
}

/* -F tod prints a date and a time of day. */
static void skip_date(struct scan *words)
{
    struct word word = peek(words);
    if (word.end - word.at == sizeof "2020-01-01" - 1 && is_digit(*word.at) && word.at[4] == '-') {
        take(words, word);
        take(words, peek(words));
    }
}

static bool take_time(struct scan *words, struct sample_start *start)
{
    struct word word = peek(words);
    uint64_t seconds, fraction;
    const char *point = decimal(word.at, &seconds);
    const char *end = point && *point == '.' ? decimal(point + 1, &fraction) : NULL;
    ptrdiff_t digits = end ? end - point - 1 : 0;
    if ((digits != 6 && digits != 9) || *end != ':' || end + 1 != word.end ||
        seconds > UINT64_MAX / NS_PER_SECOND - 1)
        return false;
    start->time = seconds * NS_PER_SECOND + fraction * (digits == 6 ? 1000 : 1);
    start->is_squeezed = word.width < TIME_WIDTH;
    return take(words, word);
}

static bool take_period(struct scan *words, unsigned layout, struct sample_start *start)
{
    struct word word = peek(words);
    bool is_full = (size_t)(word.end - word.at) == word.width;
    if (decimal(word.at, &start->period) != word.end ||
        (word.width >= ADDRESS_WIDTH && !is_full && !(layout & START_EVENT)) ||
        (!(layout & START_TIME) && ends_comm(layout, word.width, PERIOD_WIDTH)))
        return false;
    start->is_squeezed |= layout & START_TIME && word.width < PERIOD_WIDTH;
    start->fit += word.width >= PERIOD_WIDTH ? 7 : 2;
    start->fields |= START_PERIOD;
    return take(words, word);
}

static bool is_extra(const char *word)
{
    if (*word != '0' && *word != 'A' && *word != 'i' && *word != 'I')
        return false;
    if (after_prefix(word, "0x"))
        return word[2 + strspn(word + 2, "0123456789abcdef")] == '/';
    return after_prefix(word, "ABI:") || after_prefix(word, "ilen: ") ||
           after_prefix(word, "insn: ") || after_prefix(word, "IPC: ");
}

/* Whether the next word is the first of some text, as of a tracepoint's fields. Any other field is
 * a number in hexadecimal, has a label, or is padded. */
static bool text_follows(const struct scan *words)
{
    if (!words->at[0] || !words->at[1] || is_blank(words->at[1]))
        return false;
    struct word word = peek(words);
    uint64_t number;
    return hexadecimal(word.at, &number) != word.end && !is_extra(word.at);
}

bool script_is_tracepoint(struct text event)
{
    const char *at = memchr(event.data, ':', event.size);
    if (!at)
        return false;
    while (++at < text_end(event) && strchr("ukhIGHpPSDWeb", *at))
        continue;
    return at < text_end(event);
}

/* Only a tracepoint has text after it, and a word such as `fd:` is a part of that. Old versions of
 * perf print a tracepoint without its system, but with its time. */
static bool may_precede_text(struct text event, const char *text, unsigned layout)
{
    return memchr(event.data, ':', event.size) ||
           (layout & START_TIME &&
            (!after_prefix(text, " 0x") || after_prefix(event.data, "sys_")));
}

static bool take_event(struct scan *words, unsigned layout, struct sample_start *start)
{
    struct word word = peek(words);
    if (word.end - word.at < 2 || word.end[-1] != ':' || is_extra(word.at) ||
        (!isalpha((unsigned char)*word.at) &&
         (strchr("[(<\"'", *word.at) || word.at + strspn(word.at, "0123456789.:") == word.end)))
        return false;
    start->event = text_between(word.at, word.end - 1);
    take(words, word);
    return !text_follows(words) || may_precede_text(start->event, word.end, layout);
}

/* The instruction's address has one blank more before it than a data address or a weight. In text
 * that has lost its padding, it is the first word, and a place in a function follows. */
static struct text find_code(struct scan words)
{
    const char *code = NULL;
    struct word first = peek(&words), word = first;
    uint64_t address;
    for (; *word.at && !is_extra(word.at); take(&words, word), word = peek(&words)) {
        size_t width = ADDRESS_WIDTH + (word.at == first.at);
        if (word.width < width || hexadecimal(word.at, &address) != word.end)
            continue;
        /* A physical address comes last, without a name. */
        if (code && !*word.end)
            break;
        code = word.at;
    }
    if (!code && first.width != ADDRESS_WIDTH && hexadecimal(first.at, &address) == first.end &&
        (strstr(first.end, " (/") || strstr(first.end, " ([")))
        code = first.at;
    return code ? text_trim(text_between(code, word.at)) : (struct text){0};
}

/* Whether the rest of the line can follow its fields. Any text may follow a field that its form or
 * its padding gives away, as that of a tracepoint does. */
static bool take_rest(const struct scan *words, unsigned layout, struct sample_start *start)
{
    unsigned fields = start->fields;
    if (fields & START_DISTINCT) {
        /* Many a log has one such field before its text. */
        unsigned others = START_COMM | START_MISC | (fields & START_PID ? START_TID : 0);
        unsigned telling = fields & ~others;
        bool is_alone = !(telling & (telling - 1));
        start->is_sure |= !is_alone || (!(fields & START_EVENT) && !text_follows(words));
        return true;
    }
    struct word rest = peek(words);
    uint64_t address;
    if (!*rest.at || (rest.width >= ADDRESS_WIDTH && hexadecimal(rest.at, &address) == rest.end))
        return true;
    /* In prose, a word ends by chance where a padded command would. */
    bool has_padded_comm = start->is_sure, has_number = fields & (START_TID | START_PERIOD);
    start->is_sure &= has_number;
    return has_padded_comm || (layout & START_PADDED && has_number);
}

static bool take_fields(struct scan words, unsigned layout, struct sample_start *start)
{
    bool is_timed = layout & START_TIME;
    start->fields = layout & ~(unsigned)(START_CPU | START_PERIOD | START_PADDED);
    if (layout & START_TID && !take_task(&words, layout, start))
        return false;
    if ((layout & START_CPU || is_timed) && !take_cpu(&words, start) && !is_timed)
        return false;
    if (layout & START_MISC && !take_misc(&words, start))
        return false;
    skip_date(&words);
    if (is_timed && !take_time(&words, start))
        return false;
    bool may_differ = layout & START_EVENT && layout & (START_TIME | START_CPU | START_PID);
    if (layout & START_PERIOD || may_differ)
        take_period(&words, layout, start);
    if (layout & START_EVENT && !take_event(&words, layout, start))
        return false;
    if (layout & ~start->fields & START_PERIOD && !may_differ &&
        !(layout & START_EVENT && script_is_tracepoint(start->event)))
        return false;
    start->code = find_code(words);
    return take_rest(&words, layout, start);
}

bool script_looks_like_trace(struct text text)
{
    return memchr(text.data, '=', text.size) || memmem(text.data, text.size, " 0x", strlen(" 0x"));
}

/* With no distinct field, nothing but its length and its look says where a command ends. */
static bool may_be_comm(struct text comm, unsigned layout)
{
    return layout & START_DISTINCT || (comm.size < COMM_WIDTH && !script_looks_like_trace(comm));
}

static bool take_after_comm(const struct line *line, size_t length, unsigned layout,
                            struct sample_start *start)
{
    bool is_padded = length && line->indent && line->indent + length == COMM_WIDTH;
    *start = (struct sample_start){
        .comm = {line->text, length}, .cpu = UINT32_MAX, .fit = is_padded, .is_sure = is_padded};
    struct scan words = {line->text + length, length ? 0 : line->indent + 1};
    return take_fields(words, layout, start) && (is_padded || may_be_comm(start->comm, layout));
}

/* A command may hold blanks, digits and colons. It ends where the other fields first fit. */
static bool take_comm_and_fields(const struct line *line, unsigned layout,
                                 struct sample_start *start)
{
    const char *text = line->text;
    size_t padded = COMM_WIDTH - MIN(line->indent, COMM_WIDTH);
    if (line->indent && padded && padded <= line->length && !is_blank(text[padded - 1]) &&
        (!text[padded] || is_blank(text[padded])) && take_after_comm(line, padded, layout, start))
        return true;
    for (size_t length = 1; length <= MIN(line->length, LONGEST_COMM); length++) {
        if ((!text[length] || is_blank(text[length])) && !is_blank(text[length - 1]) &&
            take_after_comm(line, length, layout, start))
            return true;
    }
    return layout & START_TIME && take_after_comm(line, 0, layout, start);
}

bool script_parse_start(const struct line *line, unsigned layout, struct sample_start *start)
{
    if (!(layout & START_COMM ? take_comm_and_fields(line, layout, start)
                              : take_after_comm(line, 0, layout, start)))
        return false;
    unsigned fields = start->fields;
    start->fit += 12 * __builtin_popcount(fields & (START_CPU | START_TIME | START_EVENT)) -
                  2 * !!(fields & START_COMM);
    start->is_sure |= start->code.size != 0;
    return fields || start->code.size;
}

static struct text without_offset(struct text text)
{
    const char *at = text_end(text);
    while (at > text.data && hex_digit(at[-1]) >= 0)
        at--;
    struct text before = text_between(text.data, at);
    if (at < text_end(text) && text_ends_with(before, "+0x"))
        text.size = before.size - strlen("+0x");
    return text;
}

/* The parenthesis that the last character closes, if a blank is before it. */
static const char *find_opening(struct text text)
{
    if (!text_ends_with(text, ")"))
        return NULL;
    const char *end = text_end(text) - 1, *at = end;
    for (size_t unclosed = 1; unclosed; unclosed--, end = at) {
        if (!(at = memrchr(text.data, '(', (size_t)(end - text.data))))
            return NULL;
        for (const char *inner = at; (inner = memchr(inner, ')', (size_t)(end - inner))); inner++)
            unclosed++;
    }
    return at > text.data && is_blank(at[-1]) ? at : NULL;
}

static struct text unless_unknown(struct text text)
{
    return text_is(text, "[unknown]") ? (struct text){0} : text;
}

/* stint prints code without a symbol as python3+0x1230. A function that is called like its file is
 * seldom so long. */
static bool is_offset_in_object(struct text code, const struct script_frame *frame)
{
    struct text name = frame->function, object = frame->object;
    uint64_t offset = 0;
    if (name.size == code.size || name.size > object.size ||
        (name.size < object.size && object.data[object.size - name.size - 1] != '/') ||
        !name.size || memcmp(name.data, text_end(object) - name.size, name.size) != 0)
        return false;
    hexadecimal(text_end(name) + strlen("+0x"), &offset);
    return offset >= FIRST_PAGE_END || offset == frame->address;
}

bool script_parse_frame(struct text text, bool has_objects, struct script_frame *frame)
{
    *frame = (struct script_frame){0};
    const char *at = hexadecimal(text.data, &frame->address);
    if (!at || (at < text_end(text) && *at != ' '))
        return false;
    struct text rest = text_between(at, text_end(text));
    frame->is_inlined = text_ends_with(rest, INLINED);
    rest.size -= frame->is_inlined ? strlen(INLINED) : 0;
    const char *opening = find_opening(rest);
    if (opening && ((has_objects && !frame->is_inlined) || strchr("/[", opening[1]))) {
        frame->has_object = true;
        frame->object =
            unless_unknown(without_offset(text_between(opening + 1, text_end(rest) - 1)));
        rest = text_between(rest.data, opening);
    }
    rest = text_trim(rest);
    frame->has_function = rest.size;
    frame->function = unless_unknown(without_offset(rest));
    if (is_offset_in_object(rest, frame))
        frame->function = (struct text){0};
    return true;
}

bool script_is_exact_frame(const struct line *line)
{
    size_t digits = ADDRESS_WIDTH - line->indent;
    uint64_t address;
    return line->tabs && line->indent < ADDRESS_WIDTH && digits <= line->length &&
           hexadecimal(line->text, &address) == line->text + digits &&
           (!line->text[digits] || line->text[digits] == ' ');
}

bool script_parse_source(const struct line *line, struct script_source *source)
{
    struct text text = {line->text, line->length};
    struct scan words = {line->text};
    for (struct word word; *(word = peek(&words)).at; take(&words, word)) {
        if (is_extra(word.at) || after_prefix(word.at, "(discriminator ")) {
            text = text_trim(text_between(line->text, word.at));
            break;
        }
    }
    *source = (struct script_source){.is_inlined = ends_with(line->text, INLINED)};
    text.size -= text_ends_with(text, INLINED) ? strlen(INLINED) : 0;
    uint64_t number;
    const char *bracket = memrchr(text.data, '[', text.size);
    if (text_ends_with(text, "]") && bracket)
        return hexadecimal(bracket + 1, &number) == text_end(text) - 1;
    const char *colon = memrchr(text.data, ':', text.size);
    if (!colon || decimal(colon + 1, &number) != text_end(text) || number > UINT32_MAX)
        return text_is(text, "??:?");
    if (!text_is(text_between(text.data, colon), "??")) {
        source->file = text_between(text.data, colon);
        source->line = (uint32_t)number;
    }
    return true;
}

bool script_is_extra(const struct line *line)
{
    return is_extra(line->text) || (*line->text == '|' && is_digit(line->text[1]));
}
