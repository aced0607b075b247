/* Chooses the name that is shown for the symbols at one address. Safe across threads. */
#pragma once

#include "image/symbol_table.h"

size_t symbol_name_length(const struct symbol_entry *entry);
/* For the caller to free. Sets `mangled` to what it was demangled from, or to NULL. */
char *symbol_name_choose(struct symbol_table *table, const struct symbol_entry *aliases,
                         size_t count, const char **mangled);
