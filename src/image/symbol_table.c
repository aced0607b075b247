#include "image/symbol_table.h"

#include <stdatomic.h>

#include "image/address_sort.h"
#include "image/symbol_name.h"

#define MOST_NESTING 64
#define MOST_ALIASES 4096

static uint64_t entry_end(const struct symbol_entry *entry)
{
    return entry->start + entry->size;
}

/* Gives the last of the aliases entries[first..last] the extent of them all, since that is the one
 * that a search finds. If it had no size of its own, it is a label of the one that has. */
static void merge_aliases(struct symbol_table *table, size_t first, size_t last)
{
    struct symbol_entry *entries = table->entries.items;
    uint32_t size = 0;
    for (size_t i = first; i <= last; i++) {
        if (!(entries[i].flags & SYMBOL_UNSIZED))
            size = MAX(size, entries[i].size);
    }
    if (size) {
        entries[last].size = size;
        if (entries[last].flags & SYMBOL_UNSIZED)
            entries[last].flags = (entries[last].flags & ~SYMBOL_UNSIZED) | SYMBOL_LABEL;
    } else if (last + 1 < table->entries.count) {
        entries[last].size = MIN(entries[last].size, entries[last + 1].start - entries[last].start);
    }
}

void symbol_table_finish(struct symbol_table *table)
{
    vector_sort_by_address(&table->entries);
    struct symbol_entry *entries = table->entries.items;
    size_t count = table->entries.count;
    uint32_t open = 0;
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && entries[last + 1].start == entries[first].start)
            last++;
        merge_aliases(table, first, last);
        struct symbol_entry *entry = &entries[last];
        while (open && entry_end(&entries[open - 1]) <= entry->start)
            open = entries[open - 1].enclosing;
        /* A label inside a function is part of the function. */
        if (open && entry->flags & SYMBOL_UNSIZED)
            entry->size = 0;
        entry->enclosing = open;
        open = (uint32_t)last + 1;
    }
    table->shown = xcalloc(count + 1, sizeof *table->shown);
}

static const struct shown_name *shown_name(struct symbol_table *table, size_t last)
{
    const struct shown_name *name = atomic_load_explicit(&table->shown[last], memory_order_acquire);
    if (name)
        return name;
    const struct symbol_entry *entries = table->entries.items;
    size_t first = last;
    while (first && entries[first - 1].start == entries[last].start && last - first < MOST_ALIASES)
        first--;
    const char *mangled;
    AUTO_FREE char *text = symbol_name_choose(table, entries + first, last + 1 - first, &mangled);
    size_t size = strlen(text) + 1;
    pthread_mutex_lock(&table->lock);
    if (!table->shown[last]) {
        struct shown_name *made = arena_allocate(&table->names, sizeof *made + size);
        made->mangled = mangled;
        memcpy(made->text, text, size);
        atomic_store_explicit(&table->shown[last], made, memory_order_release);
    }
    pthread_mutex_unlock(&table->lock);
    return table->shown[last];
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, struct symbol *symbol,
                       bool *unsized)
{
    size_t position = vector_address_rank(&table->entries, address);
    for (int depth = 0; position && depth < MOST_NESTING; depth++) {
        const struct symbol_entry *entry = &table->entries.items[position - 1];
        if (address - entry->start < entry->size) {
            const struct shown_name *name = shown_name(table, position - 1);
            *symbol = (struct symbol){entry->start, entry_end(entry), name->text,
                                      .mangled = name->mangled};
            if (unsized)
                *unsized = entry->flags & SYMBOL_UNSIZED;
            return true;
        }
        position = entry->enclosing;
    }
    return false;
}

bool symbol_table_address_of(const struct symbol_table *table, const char *name, uint64_t *address)
{
    size_t length = strlen(name);
    vector_for_each (entry, &table->entries) {
        if (entry->name[0] == name[0] && symbol_name_length(entry) == length &&
            !memcmp(entry->name, name, length)) {
            *address = entry->start;
            return true;
        }
    }
    return false;
}

void symbol_table_deinit(struct symbol_table *table)
{
    vector_deinit(&table->entries);
    free((void *)table->shown);
    arena_deinit(&table->names);
    table->shown = NULL;
}
