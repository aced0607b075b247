/* Where functions begin and end according to .eh_frame, which stripping leaves. Safe across
 * threads.
 */
#pragma once

#include "image/elf/elf_file.h"

/* NULL if the file has none. Borrows both arguments. */
struct function_ranges *function_ranges_create(const struct elf_file *file, const char *image_name);
void function_ranges_destroy(struct function_ranges *ranges);
/* `name` is like libfoo.so+0x1230, with the link address, and lives as long as `ranges`. */
bool function_ranges_find(struct function_ranges *ranges, uint64_t address, struct interval *range,
                          const char **name);
