/* From a machine's permissions to what works, and the narrowest change that closes each gap. */
#pragma once

#include "base/vector.h"
#include "capture/doctor/permissions.h"

enum verdict {
    VERDICT_WORKS,
    VERDICT_LIMITED,
    VERDICT_MISSING,
};

struct finding {
    const char *name; /* static */
    enum verdict verdict;
    char *detail;
    char *remedy; /* NULL when it works */
};

typedef VECTOR(struct finding) finding_list;

void diagnose(const struct permissions *permissions, finding_list *findings);
void findings_deinit(finding_list *findings);
