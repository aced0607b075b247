/* Finds programs and libraries as the shell and the dynamic linker would, without running them. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"

/* What a run observes: a running process, else a command, else neither. */
struct probe_subject {
    pid_t pid;           /* or 0 */
    const char *command; /* or NULL */
};

/* The file that a path, a command or a library's name (libc, libc.so.6) means, for the caller to
 * free. A name that leads nowhere comes back as it is. */
char *search_binary(const char *name);
/* The same as the subject sees it: in its container, or as it was when it mapped the file. */
char *search_subject_binary(struct probe_subject subject, const char *name);
/* Adds the subject's program, and then its libraries, the nearest first. */
void search_subject_files(struct probe_subject subject, string_list *paths);
