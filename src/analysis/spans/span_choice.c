#include "analysis/spans/span_choice.h"

#include "analysis/spans/span_presets.h"
#include "host/threads.h"
#include "image/elf/elf_file.h"
#include "probe/probe_event.h"
#include "syscall/syscall.h"

bool span_choice_is_empty(const struct span_choice *choice)
{
    return !memchr(choice->presets, true, sizeof choice->presets) && !choice->functions.count &&
           !choice->begin;
}

bool span_choice_needs_all_cpus(const struct span_choice *choice)
{
    for (enum span_preset preset = 0; preset < PRESET_COUNT; preset++) {
        if (choice->presets[preset] && span_presets[preset].needs_all_cpus)
            return true;
    }
    return false;
}

static struct error *refuse_empty_choice(void)
{
    AUTO_OUTPUT struct output flags = OUTPUT_MEMORY;
    for (enum span_preset preset = 0; preset < PRESET_COUNT; preset++)
        output_printf(&flags, "--%s, ", span_presets[preset].title);
    return error_usage("say which spans to capture: %s--func, or --begin with --end",
                       output_as_string(&flags));
}

struct error *span_choice_check(const struct span_choice *choice)
{
    if (!choice->begin != !choice->end)
        return error_usage("--begin and --end go together; give both");
    if (!choice->begin && (choice->stages.count || choice->key))
        return error_usage("--via and --key shape a pair of your own; give --begin and --end too");
    if (choice->stages.count > MOST_STAGES)
        return error_usage("more than %d --via events; use fewer", MOST_STAGES);
    return NULL;
}

/* For the events from `first` on. */
static void settle_events(event_spec_list *specs, size_t first, bool with_stacks)
{
    for (size_t i = first; i < specs->count; i++) {
        struct event_spec *spec = &specs->items[i];
        if (!with_stacks && spec->call_graph.mode == CALL_GRAPH_UNSET)
            spec->call_graph.mode = CALL_GRAPH_NO;
        spec->period = spec->period || spec->frequency ? spec->period : 1;
    }
    /* Two rules may share an event, and then share its samples. */
    for (size_t i = 0; i < first && specs->count == first + 1; i++) {
        if (!strcmp(specs->items[i].name, specs->items[first].name))
            event_spec_deinit(&specs->items[--specs->count]);
    }
}

static struct error *add_events(event_spec_list *specs, const char *text, bool with_stacks)
{
    size_t first = specs->count;
    TRY(event_specs_parse(text, specs));
    settle_events(specs, first, with_stacks);
    return NULL;
}

static bool is_32_bit(struct probe_subject subject)
{
    CLEANUP(string_list_deinit) string_list paths = {0};
    search_subject_files(subject, &paths);
    CLEANUP(elf_file_destroyp)
    struct elf_file *program = paths.count ? elf_file_open(paths.items[0]) : NULL;
    return program && !program->wide && syscall_compat_arch(ARCH_NATIVE);
}

/* The tracepoints of single system calls never fire for a 32-bit program. */
static struct error *add_raw_futex_events(event_spec_list *specs)
{
    enum arch compat = syscall_compat_arch(ARCH_NATIVE);
    AUTO_FREE char *filter = xasprintf(
        "id == %d || id == %d || id == %d", (int)syscall_number(compat, "futex"),
        (int)syscall_number(compat, "futex_time64"), (int)syscall_number(ARCH_NATIVE, "futex"));
    size_t first = specs->count;
    TRY(add_events(specs, "raw_syscalls:sys_enter", true));
    TRY(add_events(specs, "raw_syscalls:sys_exit", false));
    return event_specs_set_filter(specs, first, filter);
}

static struct error *add_function(event_spec_list *specs, const char *function,
                                  struct probe_subject subject)
{
    AUTO_FREE char *entry = NULL, *exit = NULL;
    TRY(function_probes_choose(function, subject, &entry, &exit));
    event_specs_add_probe(specs, entry);
    settle_events(specs, specs->count - 1, true);
    event_specs_add_probe(specs, exit);
    settle_events(specs, specs->count - 1, false);
    return NULL;
}

struct error *span_choice_events(const struct span_choice *choice, struct probe_subject subject,
                                 event_spec_list *specs, bool *switch_records)
{
    TRY(span_choice_check(choice));
    if (span_choice_is_empty(choice))
        return refuse_empty_choice();
    for (enum span_preset preset = 0; preset < PRESET_COUNT; preset++) {
        if (!choice->presets[preset])
            continue;
        if (preset == PRESET_LOCKS && is_32_bit(subject)) {
            if (!choice->presets[PRESET_SYSCALLS])
                TRY(add_raw_futex_events(specs));
            continue;
        }
        size_t first = specs->count;
        TRY(add_events(specs, span_presets[preset].begins, true));
        if (span_presets[preset].ends)
            TRY(add_events(specs, span_presets[preset].ends, false));
        for (size_t i = first; i < specs->count; i++)
            specs->items[i].is_timed = span_presets[preset].is_brief;
        /* A trace of chosen tasks has no sched_switch for a switch to them, but it has the record.
         */
        *switch_records |= span_presets[preset].from_scheduler;
        /* This tells by which id the wake-ups name each thread. */
        if (span_presets[preset].from_scheduler && threads_in_pid_namespace())
            TRY(add_events(specs, "sched:sched_switch", false));
    }
    vector_for_each (function, &choice->functions)
        TRY(add_function(specs, *function, subject));
    if (!choice->begin)
        return NULL;
    TRY(add_events(specs, choice->begin, true));
    vector_for_each (stage, &choice->stages)
        TRY(add_events(specs, *stage, false));
    return add_events(specs, choice->end, false);
}
