/* Which spans a user asks for, and the events that a capture needs for them. */
#pragma once

#include "spec/event_spec.h"

enum span_preset {
    PRESET_LOCKS,
    PRESET_SYSCALLS,
    PRESET_RUNQ,
    PRESET_BLOCK,
    PRESET_IRQ,
    PRESET_FUNCTIONS,
    PRESET_COUNT,
};

struct preset_events {
    const char *title;         /* also its flag */
    const char *begins, *ends; /* what to record, with and without stacks */
    bool switch_records;
};

extern const struct preset_events span_presets[PRESET_COUNT];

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
/* Refuses options that do not go together. */
MUST_CHECK struct error *span_choice_check(const struct span_choice *choice);

/* Appends the events to record for a choice, with call chains on begins only. `command` and `pid`
 * say where to look for functions. Sets `*switch_records` if those are needed too. */
MUST_CHECK struct error *span_choice_events(const struct span_choice *choice, const char *command,
                                            pid_t pid, event_spec_list *specs,
                                            bool *switch_records);
