/* Probes that last for one run. They are in the group stint_PID, so that the next run can remove
 * those of one that was killed. One thread at a time. */
#pragma once

#include "base/warnings.h"
#include "probe/search.h"

struct temporary_probes;

struct probe_request {
    /* "uprobe:PATH:POINT", "uretprobe:PATH:POINT", "kprobe:POINT", "kretprobe:POINT" or
     * "sdt_PROVIDER:NAME", and then any arguments. */
    const char *text;
    bool is_paired; /* its entries and exits are to be told apart by call: see call_fields.h */
    struct probe_subject subject;
    struct warnings *warnings; /* gets what the event will miss */
};

/* It owns its strings. */
struct made_probe {
    char *tracepoint; /* "system:name" */
    char *filter;     /* that the event must be opened with, or NULL */
    char *path;       /* of the file that it is in; NULL in the kernel */
};

void made_probe_deinit(struct made_probe *made);

/* Creates *probes if it is NULL. Every copy of the function gets a probe under one event; inlined
 * bodies get none, so that entries and returns pair up. A return has the result in the field `ret`:
 * with the function's own type where debug information or BTF gives it, else as the whole register.
 * A result that is in no such register is left out. */
MUST_CHECK struct error *temporary_probes_add(struct temporary_probes **probes,
                                              const struct probe_request *request,
                                              struct made_probe *made);
/* Removes the probes; close their events first. Accepts NULL. */
void temporary_probes_destroy(struct temporary_probes *probes);
DEFINE_DESTROYP(temporary_probes)
