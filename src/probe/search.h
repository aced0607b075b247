/* Finds programs and libraries as the shell and the dynamic linker would, without running them. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"

/* The file that a path, a command or a library's name (libc, libc.so.6) means, for the caller to
 * free. A name that leads nowhere comes back as it is. */
char *search_binary(const char *name);
/* Adds the program that `command` runs, then the libraries that it links to, nearest first. */
void search_command_files(const char *command, string_list *paths);
/* Adds the program of a process, then the other code that it has mapped. */
void search_process_files(pid_t pid, string_list *paths);
