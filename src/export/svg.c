/* The picture is drawn twice: here, for viewers that run no script, and by svg_script.js from the
 * same boxes, at the window's width and with zoom and search. The root is at the top, so that the
 * first screen shows it however deep the stacks are. */
#include <math.h>

#include "base/escape.h"
#include "base/file.h"
#include "export/flame.h"
#include "export/svg_script.h"

#define MOST_BOXES 100000
#define PAGE_WIDTH 1200
#define MARGIN 10
#define HEADER_HEIGHT 82
#define ROW_HEIGHT 18
#define CHARACTER_WIDTH 6.7
#define NARROWEST_BOX 0.5
#define SHADES 4       /* of each kind of word */
#define CHANGE_STEPS 6 /* of growth, and of shrinking */

struct box {
    uint32_t word, depth;
    uint64_t start, weight, base_weight;
};

struct picture {
    const struct export_job *job;
    struct flame flame;
    VECTOR(struct box) boxes; /* in depth-first order */
    bool has_base, in_time;
    uint32_t depth;
};

static const struct {
    const char *name;
    int hue, saturation, lightness;
} kinds[WORD_KIND_COUNT] = {
    [WORD_USER] = {"user", 20, 90, 72},     [WORD_KERNEL] = {"kernel", 205, 70, 74},
    [WORD_JIT] = {"JIT", 105, 50, 68},      [WORD_INLINED] = {"inlined", 44, 90, 72},
    [WORD_MARKER] = {"state", 270, 50, 80}, [WORD_COMMAND] = {"command", 220, 8, 80},
};

static void picture_deinit(struct picture *picture)
{
    flame_deinit(&picture->flame);
    vector_deinit(&picture->boxes);
}

static void make_boxes(struct picture *picture)
{
    AUTO_VECTOR VECTOR(size_t) open = {0};
    vector_push(&picture->flame.words, (struct flame_word){"all", WORD_COMMAND});
    vector_push(&picture->boxes, (struct box){(uint32_t)picture->flame.words.count - 1});
    uint64_t start = 0;
    vector_for_each (line, &picture->flame.lines) {
        size_t shared = 0;
        while (shared < MIN(open.count, line->length) &&
               picture->boxes.items[open.items[shared]].word == line->words[shared])
            shared++;
        for (open.count = shared; open.count < line->length;) {
            vector_push(&picture->boxes,
                        (struct box){line->words[open.count], (uint32_t)open.count + 1, start});
            vector_push(&open, picture->boxes.count - 1);
        }
        vector_for_each (index, &open) {
            picture->boxes.items[*index].weight += line->weight;
            picture->boxes.items[*index].base_weight += line->base_weight;
        }
        start += line->weight;
        picture->boxes.items[0].base_weight += line->base_weight;
    }
    picture->boxes.items[0].weight = start;
}

/* A box is never larger than its parent, so what remains is a tree. */
static void prune(struct picture *picture)
{
    size_t before = picture->boxes.count;
    for (uint64_t least = 1; picture->boxes.count > MOST_BOXES; least += least / 2 + 1) {
        size_t kept = 1;
        for (size_t i = 1; i < picture->boxes.count; i++) {
            struct box box = picture->boxes.items[i];
            if (MAX(box.weight, box.base_weight) >= least)
                picture->boxes.items[kept++] = box;
        }
        picture->boxes.count = kept;
    }
    if (picture->boxes.count < before)
        warnings_add(picture->job->catalog->warnings, "limit",
                     "the graph keeps only its %zu widest boxes; narrow it with a filter, or use "
                     "the folded format",
                     picture->boxes.count);
}

/* A slight change of a wide box matters as much as a doubling of a thin one, whose few samples say
 * little. So the colour follows both the relative change and its share of the whole. */
static unsigned change_colour(const struct picture *picture, const struct box *box)
{
    const struct box *root = picture->boxes.items;
    double change = (double)box->weight - (double)box->base_weight;
    if (change == 0)
        return CHANGE_STEPS;
    double relative = fabs(change) / (double)MAX(box->weight, box->base_weight);
    double share = fabs(change) / (double)MAX(root->weight, root->base_weight);
    long step = lround(CHANGE_STEPS * MIN(1, MIN(1.5 * relative, 10 * sqrt(share))));
    return (unsigned)(CHANGE_STEPS + (change > 0 ? step : -step));
}

static unsigned colour_of(const struct picture *picture, const struct box *box)
{
    if (picture->has_base)
        return change_colour(picture, box);
    const struct flame_word *word = &picture->flame.words.items[box->word];
    return word->kind * SHADES + (unsigned)(hash_bytes(word->name, strlen(word->name)) % SHADES);
}

static void write_style(struct output *output, bool has_base)
{
    output_string(output, "<style>\n"
                          "text{font:12px sans-serif;fill:#1c1c1c}\n"
                          "#boxes text{font:11px monospace;pointer-events:none}\n"
                          "#boxes rect{cursor:pointer}#boxes rect:hover{stroke:#000}\n"
                          "#heading{font:bold 17px sans-serif}.note{fill:#555}\n"
                          ".above{opacity:.55}#boxes .match rect{fill:#e356e3}\n"
                          "#controls{font:12px sans-serif;display:flex;gap:6px;padding:2px;"
                          "align-items:center;justify-content:flex-end}\n");
    for (int step = -CHANGE_STEPS; has_base && step <= CHANGE_STEPS; step++)
        output_printf(output, ".c%d{fill:hsl(%d,%d%%,%d%%)}", step + CHANGE_STEPS,
                      step > 0 ? 4 : 215, step ? 85 : 0, step ? 93 - 5 * abs(step) : 88);
    for (int i = 0; !has_base && i < WORD_KIND_COUNT * SHADES; i++)
        output_printf(output, ".c%d{fill:hsl(%d,%d%%,%d%%)}", i,
                      kinds[i / SHADES].hue + 3 * (i % SHADES), kinds[i / SHADES].saturation,
                      kinds[i / SHADES].lightness + (i % 2 ? 3 : -2));
    output_string(output, "\n</style>\n");
}

static const char *unit_of(const struct picture *picture)
{
    if (picture->in_time)
        return "ms";
    if (picture->job->options->count)
        return picture->flame.event.is_spans ? "spans" : "samples";
    return picture->flame.event.weight ? profile_event_unit(&picture->flame.event, "units")
                                       : "events";
}

static void write_weight(struct output *output, const struct picture *picture, uint64_t weight)
{
    if (picture->in_time)
        output_printf(output, "%.3f", (double)weight / NS_PER_MS);
    else
        output_unsigned(output, weight, 0);
    output_printf(output, " %s", unit_of(picture));
}

static void write_legend(struct output *output, const struct picture *picture)
{
    bool used[WORD_KIND_COUNT] = {0};
    vector_for_each (box, &picture->boxes)
        used[picture->flame.words.items[box->word].kind] = true;
    static const char *const changes[] = {"shrank", "same", "grew"};
    int count = picture->has_base ? (int)ARRAY_SIZE(changes) : WORD_COMMAND;
    output_string(output, "<tspan dx=\"12\"> </tspan>");
    for (int i = 0; i < count; i++) {
        if (picture->has_base || used[i])
            output_printf(output, "<tspan dx=\"8\" class=\"c%d\">&#9632;</tspan> %s",
                          i * (picture->has_base ? CHANGE_STEPS : SHADES),
                          picture->has_base ? changes[i] : kinds[i].name);
    }
}

static void write_header(struct output *output, const struct picture *picture)
{
    const struct export_job *job = picture->job;
    const struct flame *flame = &picture->flame;
    AUTO_FREE char *several = xasprintf("%zu recordings", job->recordings.paths->count);
    const char *title = job->options->title ? job->options->title
                        : job->recordings.paths->count > 1
                            ? several
                            : path_base_name(job->recordings.paths->items[0]);
    output_string(output, "<title>");
    escape_xml(output, title);
    output_string(output, "</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    output_printf(output, "<text id=\"heading\" x=\"%d\" y=\"26\">", MARGIN);
    escape_xml(output, title);
    output_printf(output, "</text>\n<text class=\"note\" x=\"%d\" y=\"48\">", MARGIN);
    escape_xml(output, flame->event.name ? flame->event.name : "no samples");
    output_string(output, ": ");
    if (picture->has_base) {
        write_weight(output, picture, picture->boxes.items[0].base_weight);
        output_string(output, " &#8594; ");
    }
    write_weight(output, picture, picture->boxes.items[0].weight);
    output_printf(output, " in %" PRIu64 " %s", flame->samples,
                  flame->event.is_spans ? "spans" : "samples");
    write_legend(output, picture);
    output_printf(output, "</text>\n<text id=\"details\" x=\"%d\" y=\"70\"> </text>\n", MARGIN);
}

/* What the graph lacks travels with it. */
static void write_warnings(struct output *output, struct warnings *warnings, uint32_t top)
{
    output_printf(output, "<g id=\"warnings\" transform=\"translate(0 %u)\">", top);
    for (size_t i = 0; i < warnings->list.count; i++) {
        output_printf(output, "<text class=\"note\" x=\"%d\" y=\"%zu\">Warning: ", MARGIN,
                      (i + 1) * ROW_HEIGHT);
        escape_xml(output, warnings->list.items[i].message);
        output_string(output, "</text>\n");
    }
    output_string(output, "</g>\n");
}

static double pixels(const struct picture *picture, uint64_t weight)
{
    uint64_t whole = picture->boxes.items[0].weight;
    return whole ? (PAGE_WIDTH - 2 * MARGIN) * (double)weight / (double)whole : 0;
}

static void write_label(struct output *output, const char *name, double x, uint32_t y, double width)
{
    double room = floor((width - 6) / CHARACTER_WIDTH);
    if (room < 3)
        return;
    AUTO_OUTPUT struct output label = OUTPUT_MEMORY;
    bool fits = (double)escaped_width(name) <= room;
    escape_text_fitted(&label, name, fits ? escaped_width(name) : (size_t)room - 1);
    output_printf(output, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + 12);
    escape_xml(output, output_as_string(&label));
    output_string(output, fits ? "</text>" : "&#8230;</text>");
}

static void write_box(struct output *output, const struct picture *picture, const struct box *box)
{
    const char *name = picture->flame.words.items[box->word].name;
    double x = MARGIN + pixels(picture, box->start), width = pixels(picture, box->weight);
    uint32_t y = HEADER_HEIGHT + box->depth * ROW_HEIGHT;
    if (width < NARROWEST_BOX)
        return;
    output_string(output, "<g><title>");
    escape_xml(output, name);
    output_string(output, " (");
    write_weight(output, picture, box->weight);
    output_printf(output, ", %.2f%%", 100 * width / (PAGE_WIDTH - 2 * MARGIN));
    if (picture->has_base) {
        output_string(output, "; was ");
        write_weight(output, picture, box->base_weight);
    }
    output_printf(output,
                  ")</title><rect class=\"c%u\" x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\"/>",
                  colour_of(picture, box), x, y, width > 2 ? width - 0.7 : width, ROW_HEIGHT - 1);
    write_label(output, name, x, y, width);
    output_string(output, "</g>\n");
}

/* Names are lines of XML text, and each box is numbers: see Box in the script. */
static void write_data(struct output *output, const struct picture *picture)
{
    AUTO_FREE uint32_t *numbers = xcalloc(picture->flame.words.count, sizeof *numbers); /* plus 1 */
    uint32_t count = 0;
    output_string(output, "<metadata id=\"names\">");
    vector_for_each (box, &picture->boxes) {
        if (numbers[box->word])
            continue;
        numbers[box->word] = ++count;
        escape_xml(output, picture->flame.words.items[box->word].name);
        output_char(output, '\n');
    }
    output_printf(
        output,
        "</metadata>\n<metadata id=\"data\">{\"unit\":\"%s\",\"hasBase\":%s,\"margin\":%d,"
        "\"top\":%d,\"rowHeight\":%d,\"boxes\":[",
        unit_of(picture), picture->has_base ? "true" : "false", MARGIN, HEADER_HEIGHT, ROW_HEIGHT);
    vector_for_each (box, &picture->boxes) {
        const uint64_t values[] = {numbers[box->word] - 1, box->depth, colour_of(picture, box),
                                   box->weight, box->base_weight};
        output_string(output, box->depth ? ",[" : "[");
        for (size_t i = 0; i < ARRAY_SIZE(values) - !picture->has_base; i++) {
            output_string(output, i ? "," : "");
            output_unsigned(output, values[i], 0);
        }
        output_char(output, ']');
    }
    output_string(output, "]}</metadata>\n");
}

static struct error *write_svg(const struct export_job *job)
{
    CLEANUP(picture_deinit)
    struct picture picture = {job, .has_base = job->options->base.count > 0};
    TRY(flame_build(&picture.flame, job, !picture.has_base));
    picture.in_time = picture.flame.event.weighs_time && !job->options->count;
    make_boxes(&picture);
    prune(&picture);
    vector_for_each (box, &picture.boxes) {
        if (pixels(&picture, box->weight) >= NARROWEST_BOX)
            picture.depth = MAX(picture.depth, box->depth);
    }
    struct output *output = job->output;
    struct warnings *warnings = job->catalog->warnings;
    warnings_sort(warnings);
    uint32_t bottom = HEADER_HEIGHT + (picture.depth + 1) * ROW_HEIGHT;
    output_printf(output,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\">\n",
                  PAGE_WIDTH, bottom + warnings->list.count * ROW_HEIGHT + MARGIN);
    write_header(output, &picture);
    write_style(output, picture.has_base);
    output_string(output, "<g id=\"boxes\">\n");
    vector_for_each (box, &picture.boxes)
        write_box(output, &picture, box);
    output_string(output, "</g>\n");
    write_warnings(output, warnings, bottom);
    write_data(output, &picture);
    output_string(output, "<script><![CDATA[\n");
    output_string(output, svg_script);
    output_string(output, "]]></script>\n</svg>\n");
    return NULL;
}

const struct export_format svg_format = {
    .name = "svg",
    .summary = "A flame graph with zoom and search, for any browser",
    .merges = true,
    .options = EXPORT_EVENT | EXPORT_COUNT | EXPORT_WEIGHT | EXPORT_SPANS | EXPORT_BASE |
               EXPORT_TITLE | EXPORT_NO_INLINE | EXPORT_MAX_STACK,
    .write = write_svg,
};
