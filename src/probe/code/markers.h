/* USDT markers: the places that a program's authors named for tracing, in .note.stapsdt. */
#pragma once

#include "base/output.h"
#include "base/warnings.h"
#include "image/elf/elf_file.h"

/* The strings are in the file's bytes. */
struct usdt_marker {
    const char *provider, *name, *arguments;
    uint64_t address, semaphore; /* as linked; 0 for no semaphore */
};

typedef VECTOR(struct usdt_marker) marker_list;

void markers_read(const struct elf_file *file, marker_list *markers);
/* Both are names or globs, and `provider` may be NULL. */
bool marker_matches(const struct usdt_marker *marker, const char *provider, const char *name);
/* Writes " argN=FETCH:TYPE" for each argument, and warns of one that the kernel cannot fetch.
 * `offset` is the marker's place in the file. Of the `typed` arguments, argN:TYPE gives one another
 * type, NAME=argN[:TYPE] adds it again, and the rest are in the kernel's syntax. */
MUST_CHECK struct error *marker_write_arguments(const struct elf_file *file,
                                                const struct usdt_marker *marker, uint64_t offset,
                                                const string_list *typed, struct output *output,
                                                struct warnings *warnings);
