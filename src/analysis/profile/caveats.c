#include "analysis/profile/caveats.h"

#include "analysis/profile/field_set.h"
#include "analysis/profile/query.h"
#include "base/parse.h"
#include "pipeline/stacks/language.h"
#include "unwind/unwind.h"

#define NOTABLE_PERCENT 1.0
#define FRAME_POINTER_PERCENT 5.0

/* The causes of truncation are the faults, and some that show only in the stack or its event. */
enum {
    CAUSE_NO_PROGRAM = MOST_STACK_FAULTS,
    CAUSE_NO_BINARY,   /* where the unwinding is ours */
    CAUSE_LOST_BINARY, /* where it was the recorder's */
    CAUSE_SHORT_LIVE_COPY,
    CAUSE_COUNT,
};

// NOLINTBEGIN(bugprone-suspicious-missing-comma)
static const char *const fault_advice[CAUSE_COUNT] = {
    [CAUSE_NO_PROGRAM] = "the kernel was called from no recorded mapping, as during an exec, when "
                         "the old program is already gone; a longer run makes that share small",
    [STACK_SHORT_COPY] = "the stack was deeper than the part that was copied; record with "
                         "'stint record -g', or with a larger copy, up to --call-graph dwarf,65528",
    [CAUSE_SHORT_LIVE_COPY] =
        "the stack was deeper than the part that was copied; record as root with plain -g, which "
        "needs no copy, or with a larger one, up to --call-graph auto,65528",
    [STACK_SIGNAL_STACK] = "a signal handler ran on a stack of its own, and the kernel copies only "
                           "one; record as root with plain -g, which follows both",
    [CAUSE_NO_BINARY] =
        "they pass through a binary that is not here; bring it with 'stint archive' "
        "and --archive, or with --symfs",
    [CAUSE_LOST_BINARY] = "they pass through a binary that could not be opened while recording; "
                          "record as root, or keep the file in place while it runs",
    [STACK_MISSING_RULES] =
        "they pass through code that has neither unwind tables nor a frame pointer; build it with "
        "-fasynchronous-unwind-tables or -fno-omit-frame-pointer, or have its JIT keep frame "
        "pointers",
    [STACK_BAD_FRAME] = "they pass through a frame that could not be followed, as in hand-written "
                        "or generated code; have that code keep a frame pointer",
    [STACK_TOO_DEEP] = "they are deeper than the limit on frames; raise max-stack if you set it",
    [STACK_FELL_BEHIND] = "unwinding fell behind while recording, so their frame-pointer chains "
                          "stand in; record with a lower -F or fewer events",
    [STACK_KERNEL_LIMIT] = "the kernel cut them at its depth limit; record with 'stint record -g', "
                           "or raise kernel.perf_event_max_stack",
    [STACK_ABSENT_PAGE] =
        "the kernel's copy stopped at a page of the stack that was not in memory, "
        "as under a large buffer that was never written; record as root with -g, which reads only "
        "the frames, or use --call-graph fp",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static const struct {
    const char *comm_prefix, *advice;
} runtimes[] = {
    {"node", "record with 'stint record -g', or run node with --perf-basic-prof"},
    {"java", "record with 'stint record -g', or run the JVM with -XX:+UnlockDiagnosticVMOptions "
             "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer"},
    {"", "record Java or node with 'stint record -g'; have another runtime write a perf map, as "
         ".NET does with DOTNET_PerfMapEnabled=1"},
};

struct image_use {
    struct image *key;
    uint64_t unnamed, without_frame_pointers;
    uint64_t unnamed_under_language; /* those of them that have a language's frames further out */
    const char *comm; /* the first, in order, of the processes with unnamed samples there */
    struct unwind_module *unwind;
};

struct survey {
    const struct profile *profile;
    uint64_t samples, with_stacks, by_fault[CAUSE_COUNT], broken;
    TABLE(struct image_use) images;
};

static void note_unnamed(struct survey *survey, const struct profile_row *row, struct stack stack)
{
    const struct catalog *catalog = survey->profile->catalog;
    const struct location *location = catalog_location(catalog, stack.own);
    struct image_use *use = table_get(&survey->images, &location->image);
    const struct thread *thread = catalog_thread(catalog, row->key.thread);
    const char *comm =
        catalog_name(catalog, profile_last_name(survey->profile, thread, thread->pid));
    use->unnamed += row->count;
    if (first_language_frame(catalog, stack.frames, stack.depth) < stack.depth)
        use->unnamed_under_language += row->count;
    if (!use->comm || strcmp(comm, use->comm) < 0)
        use->comm = comm;
}

/* Without a frame pointer the kernel follows some other value, and nearly always finds no caller
 * at all, or one where nothing is mapped. Only those chains are worth a look at the unwind tables.
 */
static void note_frame_pointers(struct survey *survey, const struct profile_row *row,
                                struct stack stack)
{
    const struct catalog *catalog = survey->profile->catalog;
    size_t first = 0;
    while (first < stack.depth &&
           catalog_location(catalog, stack.frames[first])->mode != PERF_RECORD_MISC_USER)
        first++;
    if (first == stack.depth)
        return;
    const struct location *location = catalog_location(catalog, stack.frames[first]);
    const struct location *caller =
        first + 1 < stack.depth ? catalog_location(catalog, stack.frames[first + 1]) : NULL;
    bool caller_is_code =
        caller && caller->image && image_key_of(caller->image)->kind != IMAGE_OTHER;
    if (caller_is_code || !location->image || image_key_of(location->image)->kind != IMAGE_FILE)
        return;
    struct image_use *use = table_get(&survey->images, &location->image);
    if (!use->unwind)
        use->unwind = unwind_module_create(image_file_bytes(location->image), NULL, NULL);
    if (unwind_frame_pointer_use(use->unwind, location->offset) == FRAME_POINTER_OMITTED) {
        use->without_frame_pointers += row->count;
        survey->broken += row->count;
    }
}

/* Whether all that a truncated stack has above the kernel is one address where nothing is mapped.
 */
static bool lacks_program(const struct catalog *catalog, struct stack stack)
{
    if (stack.depth < 3)
        return false;
    const struct location *last = catalog_location(catalog, stack.frames[stack.depth - 2]);
    return last->mode == PERF_RECORD_MISC_USER && !last->image &&
           catalog_location(catalog, stack.frames[stack.depth - 3])->mode ==
               PERF_RECORD_MISC_KERNEL;
}

/* Whether the outermost frame that is known lies in a file that cannot be read. */
static bool lacks_binary(const struct catalog *catalog, struct stack stack)
{
    struct image *image =
        stack.depth < 2 ? NULL : catalog_location(catalog, stack.frames[stack.depth - 2])->image;
    return image &&
           (image_key_of(image)->kind == IMAGE_FILE || image_key_of(image)->kind == IMAGE_VDSO) &&
           !image_file_bytes(image).size;
}

static size_t cause_of_truncation(const struct survey *survey, const struct profile_row *row,
                                  struct stack stack, enum stack_fault fault)
{
    const struct catalog *catalog = survey->profile->catalog;
    bool was_live = survey->profile->events.items[row->key.event].was_unwound_live;
    if (lacks_program(catalog, stack))
        return CAUSE_NO_PROGRAM;
    if (fault == STACK_MISSING_RULES && lacks_binary(catalog, stack))
        return was_live ? CAUSE_LOST_BINARY : CAUSE_NO_BINARY;
    return fault == STACK_SHORT_COPY && was_live ? CAUSE_SHORT_LIVE_COPY : fault;
}

static void survey_row(struct survey *survey, const struct profile_row *row,
                       const struct frame_table *names)
{
    const struct catalog *catalog = survey->profile->catalog;
    struct stack stack = catalog_stack(catalog, row->key.stack);
    survey->samples += row->count;
    if (names && !names->has_symbol[stack.own.index])
        note_unnamed(survey, row, stack);
    if (!stack.has_chain)
        return;
    survey->with_stacks += row->count;
    const struct location *root = catalog_location(catalog, stack.frames[stack.depth - 1]);
    if (root->marker == MARKER_TRUNCATED)
        survey->by_fault[cause_of_truncation(survey, row, stack, root->offset)] += row->count;
    else if (survey->profile->events.items[row->key.event].uses_frame_pointers)
        note_frame_pointers(survey, row, stack);
}

static void warn_of_truncation(const struct survey *survey, struct warnings *warnings)
{
    const char *const *explanations = survey->profile->catalog->fault_explanations;
    uint64_t total = 0;
    size_t commonest = STACK_SHORT_COPY;
    for (size_t fault = STACK_SHORT_COPY; fault < CAUSE_COUNT; fault++) {
        total += survey->by_fault[fault];
        commonest = survey->by_fault[fault] > survey->by_fault[commonest] ? fault : commonest;
    }
    if (percent_of(total, survey->with_stacks) <= NOTABLE_PERCENT)
        return;
    for (size_t fault = STACK_SHORT_COPY; fault < CAUSE_COUNT; fault++) {
        double share = percent_of(survey->by_fault[fault], survey->with_stacks);
        if (fault == commonest || share > NOTABLE_PERCENT)
            warnings_add(warnings, "truncated_stacks",
                         "%.1f%% of the stacks are truncated and have the root [truncated]: %s",
                         share, fault_advice[fault] ?: explanations[fault] ?: "the recording does not say why");
    }
}

static void warn_of_frame_pointers(const struct survey *survey, struct warnings *warnings)
{
    double share = percent_of(survey->broken, survey->with_stacks);
    const char *worst = NULL;
    uint64_t most = 0;
    vector_for_each (use, &survey->images) {
        const char *name = use->without_frame_pointers ? image_key_of(use->key)->name : NULL;
        if (name && (use->without_frame_pointers > most ||
                     (use->without_frame_pointers == most && strcmp(name, worst) < 0))) {
            worst = name;
            most = use->without_frame_pointers;
        }
    }
    if (share > FRAME_POINTER_PERCENT)
        warnings_add(warnings, "frame_pointers",
                     "at least %.1f%% of the stacks run through code without frame pointers (most "
                     "in %s), so their callers are missing or wrong; record with 'stint record -g'",
                     share, worst);
}

static void warn_of_names(const struct survey *survey, const struct image_use *use,
                          struct warnings *warnings)
{
    double share = percent_of(use->unnamed, survey->samples);
    if (share <= NOTABLE_PERCENT)
        return;
    if (!use->key) {
        warnings_add(
            warnings, "unnamed",
            "%.1f%% of the samples lie in no recorded mapping, so they have no names; "
            "record as root, as the kernel and other users' processes are hidden otherwise",
            share);
        return;
    }
    const struct image_key *key = image_key_of(use->key);
    const char *advice = image_symbols_missing(use->key);
    if (key->kind == IMAGE_JIT) {
        size_t runtime = 0;
        while (!after_prefix(use->comm, runtimes[runtime].comm_prefix))
            runtime++;
        advice = runtimes[runtime].advice;
    }
    warnings_add(warnings, "unnamed", "%.1f%% of the samples have no symbol names in %s: %s%s",
                 share, key->name,
                 advice ? advice
                        : "none of its symbols covers that code, as where some were stripped or "
                          "hand-written code has none; link it again with all of them",
                 use->unnamed_under_language > use->unnamed / 2
                     ? ". With --no-native they count for your own functions"
                     : "");
}

static void warn_of_command_lines(const struct profile *profile, struct warnings *warnings)
{
    uint64_t all = 0, unknown = 0;
    for (size_t field = 0; field < profile->fields.count; field++) {
        if (strcmp(profile->fields.items[field], FIELD_COMMAND_LINE) != 0)
            continue;
        vector_for_each (row, &profile->rows) {
            const char *line =
                catalog_name(profile->catalog, profile_field(profile, &row->key, field));
            all += row->weight;
            unknown += ends_with(line, WORDS_UNKNOWN) ? row->weight : 0;
        }
    }
    if (unknown > all / 100)
        warnings_add(warnings, "command_lines",
                     "%.1f%% of the profile is in processes whose command lines were not recorded; "
                     "record with --wall and without -a, and as root for brief processes",
                     100.0 * (double)unknown / (double)all);
}

void profile_warn_of_caveats(const struct profile *profile, const struct frame_table *names)
{
    struct warnings *warnings = profile->catalog->warnings;
    struct survey survey = {profile};
    vector_for_each (row, &profile->rows) {
        profile_fetch_ahead(profile, row);
        survey_row(&survey, row, names);
    }
    warn_of_truncation(&survey, warnings);
    warn_of_frame_pointers(&survey, warnings);
    warn_of_command_lines(profile, warnings);
    vector_for_each (use, &survey.images) {
        warn_of_names(&survey, use, warnings);
        if (use->unwind)
            unwind_module_destroy(use->unwind);
    }
    table_deinit(&survey.images);
}

void warn_of_emptiness(struct warnings *warnings, const char *finding, const char *remedy)
{
    if (warnings_include(warnings, "privileged"))
        remedy = "the kernel removed the events from a privileged program";
    else if (warnings_include(warnings, "left_running"))
        remedy = "the command left its work to a process that outlived it";
    else if (warnings_include(warnings, "children"))
        remedy = "the work may be in the children that -p left out";
    warnings_add(warnings, "empty", "%s; %s", finding, remedy);
}
