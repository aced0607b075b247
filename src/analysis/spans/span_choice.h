/* Which spans a user asks for, and the events that a capture needs for them. */
#pragma once

#include "probe/search.h"
#include "spec/event_spec.h"

enum span_preset {
#define PRESET(name, ...) PRESET_##name,
#include "analysis/spans/presets.def"
#undef PRESET
    PRESET_COUNT,
};

/* Which spans are wanted. With nothing chosen, all known pairs that the recording has. */
struct span_choice {
    bool presets[PRESET_COUNT];
    string_list functions; /* [PATH:]SYMBOL */
    const char *begin, *end;
    string_list stages;
    const char *key;      /* FIELD[=FIELD],... */
    bool on_this_machine; /* device numbers can be given this machine's names */
};

bool span_choice_is_empty(const struct span_choice *choice);
/* Whether a capture of chosen tasks would miss most of them. */
bool span_choice_needs_all_cpus(const struct span_choice *choice);
/* Refuses options that do not go together. */
MUST_CHECK struct error *span_choice_check(const struct span_choice *choice);

/* Appends the events to record for a choice, with call chains on begins only. `subject`
 * says where to look for functions. Sets `*switch_records` if those are needed too. */
MUST_CHECK struct error *span_choice_events(const struct span_choice *choice,
                                            struct probe_subject subject, event_spec_list *specs,
                                            bool *switch_records);
