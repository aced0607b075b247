/* perf's FILE.tar.bz2: the entries of the build-id cache that one recording needs. */
#pragma once

#include "base/output.h"
#include "image/image.h"
#include "image/mapped_file.h"

/* Writes what names these images. Each that has to be left out gets a warning in its store. */
MUST_CHECK struct error *archive_write(struct output *output, struct image *const *images,
                                       size_t count);

/* An archive read in place. Its members go into one temporary file that has no name, so what they
 * are called and where their links point cannot matter. Safe across threads once open. */
struct archive_reader;

MUST_CHECK struct error *archive_reader_open(const char *path, struct archive_reader **reader);
/* `name` is for errors. */
MUST_CHECK struct error *archive_reader_create(struct bytes archive, const char *name,
                                               struct archive_reader **reader);
void archive_reader_destroy(struct archive_reader *reader);
DEFINE_DESTROYP(archive_reader)

/* As cache_open_entry. A NULL reader holds nothing. */
bool archive_reader_find(const struct archive_reader *reader, const struct build_id *id,
                         const char *leaf, struct mapped_file *contents);
