/* Symbols by address. Building it reads no name: the choice among aliases and the demangling wait
 * for the first look-up of each address. A zeroed table is empty. One thread adds and finishes;
 * look-ups are then safe across threads, and lock only to store a name that they had to make. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "image/image.h"

#define MOST_SYMBOLS ((size_t)1 << 25)

enum symbol_flags {
    SYMBOL_GLOBAL = 1,
    SYMBOL_WEAK = 2,
    SYMBOL_UNSIZED = 4,  /* ends at the next symbol; `size` is only an upper limit */
    SYMBOL_PLT = 8,      /* shown as name@plt */
    SYMBOL_IN_LINE = 16, /* the name ends at a tab or a newline */
    SYMBOL_LABEL = 32,   /* names an address only if no function does */
};

struct symbol_entry {
    uint64_t start;
    const char *name; /* borrowed for the life of the table */
    uint32_t size;
    uint32_t flags : 6;
    uint32_t enclosing : 26; /* index + 1 of an earlier symbol that reaches past this start */
};

struct shown_name {
    const char *mangled; /* NULL unless `text` was demangled */
    char text[];
};

struct symbol_table {
    VECTOR(struct symbol_entry) entries;
    const struct shown_name *_Atomic *shown;
    struct arena names;
    pthread_mutex_t lock;
    bool no_demangle;
    bool may_be_folded;   /* its linker can give identical functions one address */
    struct bytes strings; /* of its ELF file, which show whether that has Ada code */
    _Atomic enum {
        ADA_UNKNOWN,
        ADA_ABSENT,
        ADA_PRESENT
    } ada;
};

static inline void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size,
                                    const char *name, unsigned flags)
{
    if (table->entries.count < MOST_SYMBOLS)
        vector_push(&table->entries,
                    (struct symbol_entry){start, name, (uint32_t)MIN(size, UINT32_MAX), flags});
}

void symbol_table_finish(struct symbol_table *table);
/* `unsized`, which may be NULL, says that the symbol's end is a guess. */
bool symbol_table_find(struct symbol_table *table, uint64_t address, struct symbol *symbol,
                       bool *unsized);
/* By the name in the file; takes linear time. */
bool symbol_table_address_of(const struct symbol_table *table, const char *name, uint64_t *address);
void symbol_table_deinit(struct symbol_table *table);
