#include "text/records/script_fields.h"

#include "base/suggest.h"
#include "event/lacks.h"

#define CODE_FIELDS (SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO)

static const struct {
    const char *name;
    unsigned field;
    uint64_t needs; /* any of these sample_type bits */
    const char *remedy;
} known_fields[] = {
    {"comm", SHOW_COMM},
    {"pid", SHOW_PID},
    {"tid", SHOW_TID},
    {"cpu", SHOW_CPU, PERF_SAMPLE_CPU, "record with --sample-cpu"},
    {"time", SHOW_TIME, PERF_SAMPLE_TIME, "record with -T"},
    {"period", SHOW_PERIOD},
    {"event", SHOW_EVENT},
    {"trace", SHOW_TRACE},
    {"addr", SHOW_ADDR, PERF_SAMPLE_ADDR, "record with -d"},
    {"weight", SHOW_WEIGHT, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, "record with -W"},
    {"data_src", SHOW_DATA_SRC, PERF_SAMPLE_DATA_SRC, "record with -d"},
    {"ins_lat", SHOW_INS_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "record with -W"},
    {"retire_lat", SHOW_RETIRE_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "record with -W"},
    {"phys_addr", SHOW_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "record with perf's --phys-data"},
    {"cgroup", SHOW_CGROUP, PERF_SAMPLE_CGROUP, "record with --all-cgroups"},
    {"ip", SHOW_IP},
    {"sym", SHOW_SYM},
    {"symoff", SHOW_SYMOFF},
    {"dso", SHOW_DSO},
    {"srcline", SHOW_SRCLINE},
    {"brstack", SHOW_BRSTACK, PERF_SAMPLE_BRANCH_STACK, "record with -b"},
    {"brstacksym", SHOW_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK, "record with -b"},
    {"brstackoff", SHOW_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK, "record with -b"},
};

static const char *const missing_fields[] = {
    "bpf-output",  "brcntr",         "brstackdisasm",  "brstackinsn", "brstackinsnlen",
    "callindent",  "code_page_size", "data_page_size", "disasm",      "dsoff",
    "flags",       "insn",           "insnlen",        "ipc",         "iregs",
    "machine_pid", "metric",         "misc",           "srccode",     "synth",
    "tod",         "uregs",          "vcpu",
};

static const char *const family_names[FAMILY_COUNT] = {"hw", "sw", "trace", "raw", "break"};

static struct error *find_field(const char *name, unsigned *field)
{
    const char *known = "the fields are " SCRIPT_FIELD_NAMES;
    for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
        *field = known_fields[i].field;
        if (!strcmp(known_fields[i].name, name))
            return NULL;
    }
    for (size_t i = 0; i < ARRAY_SIZE(missing_fields); i++) {
        if (!strcmp(missing_fields[i], name))
            return error_usage("perf's field '%s' is not in stint; %s", name, known);
    }
    struct suggestions suggestions = {.typed = name};
    for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++)
        suggestions_offer(&suggestions, known_fields[i].name);
    return suggestions_advise(&suggestions, error_usage("unknown field '%s'", name), "", known);
}

struct error *script_fields_parse(struct script_fields *fields, const char *text)
{
    size_t first = 0, end = FAMILY_COUNT;
    const char *colon = strchr(text, ':');
    if (colon) {
        AUTO_FREE char *family = xstrndup(text, (size_t)(colon - text));
        while (first < FAMILY_COUNT && strcmp(family_names[first], family) != 0)
            first++;
        if (first == FAMILY_COUNT)
            return error_usage("'%s' is not hw, sw, trace, raw or break", family);
        end = first + 1;
    }
    CLEANUP(string_list_deinit) string_list names = {0};
    string_list_split(&names, colon ? colon + 1 : text, ",");
    if (!names.count && !colon)
        return error_usage("no field was given; try comm,tid,time,ip,sym");
    unsigned plain = 0, added = 0, removed = 0;
    vector_for_each (name, &names) {
        unsigned field, *set = **name == '+' ? &added : **name == '-' ? &removed : &plain;
        TRY(find_field(*name + (set != &plain), &field));
        *set |= field;
    }
    if (plain && (added || removed))
        return error_usage("'%s' mixes a list of fields with + and -; use one or the other", text);
    for (size_t i = first; i < end; i++) {
        bool replaces = !added && !removed;
        fields->families[i].replaced |= replaces;
        fields->families[i].added =
            replaces ? plain : (fields->families[i].added | added) & ~removed;
        fields->families[i].removed =
            replaces ? 0 : (fields->families[i].removed | removed) & ~added;
    }
    return NULL;
}

static enum event_family family_of(const struct event_desc *event)
{
    switch (event->attr.type) {
    case PERF_TYPE_HARDWARE:
    case PERF_TYPE_HW_CACHE:
        return FAMILY_HARDWARE;
    case PERF_TYPE_SOFTWARE:
        return FAMILY_SOFTWARE;
    case PERF_TYPE_TRACEPOINT:
        return FAMILY_TRACEPOINT;
    case PERF_TYPE_BREAKPOINT:
        return FAMILY_BREAKPOINT;
    default:
        return FAMILY_RAW;
    }
}

static const struct {
    enum lack lack;
    unsigned field;
} imported_fields[] = {{LACKS_COMMS, SHOW_COMM},    {LACKS_PIDS, SHOW_PID},
                       {LACKS_TIDS, SHOW_TID},      {LACKS_OBJECTS, SHOW_DSO},
                       {LACKS_LINES, SHOW_SRCLINE}, {LACKS_SYMBOLS, SHOW_IP | SHOW_SYM}};

unsigned script_fields_for(const struct script_fields *fields, const struct event_desc *event,
                           bool with_chains)
{
    enum event_family family = family_of(event);
    unsigned shown = SHOW_COMM | SHOW_TID | SHOW_CPU | SHOW_TIME | SHOW_EVENT;
    if (family == FAMILY_TRACEPOINT)
        shown |= SHOW_TRACE | (with_chains ? CODE_FIELDS : 0);
    else
        shown |= SHOW_PERIOD | CODE_FIELDS;
    if (family == FAMILY_RAW && !event->is_counted)
        shown |= SHOW_ADDR | SHOW_DATA_SRC | SHOW_WEIGHT | SHOW_INS_LAT | SHOW_PHYS_ADDR;
    if (fields->families[family].replaced)
        shown = 0;
    shown = (shown | fields->families[family].added) & ~fields->families[family].removed;
    for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
        if (known_fields[i].needs && !(event->attr.sample_type & known_fields[i].needs))
            shown &= ~known_fields[i].field;
    }
    for (size_t i = 0; i < ARRAY_SIZE(imported_fields); i++)
        shown &= event->lacks & imported_fields[i].lack ? ~imported_fields[i].field : ~0u;
    /* -F -ip also takes away what describes the address, unless that was asked for. */
    return shown & SHOW_IP ? shown : shown & ~(CODE_FIELDS & ~fields->families[family].added);
}

struct error *script_fields_check(const struct script_fields *fields,
                                  const struct event_table *events)
{
    unsigned asked = 0, present = 0;
    vector_for_each (event, &events->list) {
        asked |= fields->families[family_of(*event)].added;
        present |= script_fields_for(fields, *event, true);
    }
    for (size_t i = 0; i < ARRAY_SIZE(imported_fields); i++) {
        if (asked & imported_fields[i].field)
            TRY(events_require(events, "the input", imported_fields[i].lack, "-F"));
    }
    for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
        if (known_fields[i].needs && asked & ~present & known_fields[i].field)
            return error_create("the samples have no '%s' field; leave it out of -F, or %s",
                                known_fields[i].name, known_fields[i].remedy);
    }
    return NULL;
}
