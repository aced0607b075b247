#include "image/symbol_table.h"

#include <stdatomic.h>

#include "image/address_sort.h"
#include "image/demangle.h"

#define MOST_NESTING 64
#define MOST_ALIASES 4096
#define MOST_NAME_LENGTH 65536

static uint64_t entry_end(const struct symbol_entry *entry)
{
    return entry->start + entry->size;
}

/* Gives the last of the aliases entries[first..last] the extent of them all, since that is the one
 * that a search finds. As in perf, an unsized alias competes for the name only if it comes last. */
static void merge_aliases(struct symbol_table *table, size_t first, size_t last)
{
    struct symbol_entry *entries = table->entries.items;
    uint32_t size = 0;
    for (size_t i = first; i <= last; i++) {
        if (!(entries[i].flags & SYMBOL_UNSIZED))
            size = MAX(size, entries[i].size);
        else if (i < last)
            entries[i].flags |= SYMBOL_OUTRANKED;
    }
    if (size) {
        entries[last].size = size;
        entries[last].flags &= ~SYMBOL_UNSIZED;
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

static size_t name_length(const struct symbol_entry *entry)
{
    if (!(entry->flags & SYMBOL_IN_LINE))
        return strnlen(entry->name, MOST_NAME_LENGTH);
    size_t length = 0;
    while (entry->name[length] != '\t' && entry->name[length] != '\n')
        length++;
    return length;
}

static char *make_name(const struct symbol_table *table, const struct symbol_entry *entry)
{
    AUTO_FREE char *raw = xstrndup(entry->name, name_length(entry));
    AUTO_FREE char *demangled = table->no_demangle ? NULL : demangle(raw);
    if (entry->flags & SYMBOL_PLT)
        return xasprintf("%s@plt", demangled ? demangled : raw);
    return demangled ? TAKE(demangled) : TAKE(raw);
}

static int binding_rank(const struct symbol_entry *entry)
{
    if (entry->flags & SYMBOL_OUTRANKED)
        return 0;
    return entry->flags & SYMBOL_WEAK ? 1 : entry->flags & SYMBOL_GLOBAL ? 3 : 2;
}

static bool is_better_name(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), others = strspn(other, "_");
    return underscores != others ? underscores < others : strlen(name) > strlen(other);
}

/* perf's choice: the strongest binding, the fewest leading underscores, the longest, the first. */
static char *choose_name(const struct symbol_table *table, size_t last)
{
    const struct symbol_entry *entries = table->entries.items;
    size_t first = last;
    int rank = binding_rank(&entries[last]);
    while (first && entries[first - 1].start == entries[last].start &&
           last - first < MOST_ALIASES) {
        first--;
        rank = MAX(rank, binding_rank(&entries[first]));
    }
    char *best = NULL;
    const struct symbol_entry *previous = NULL;
    for (const struct symbol_entry *entry = &entries[first]; entry <= &entries[last]; entry++) {
        if (binding_rank(entry) != rank ||
            (previous && !((entry->flags | previous->flags) & SYMBOL_IN_LINE) &&
             !strcmp(entry->name, previous->name)))
            continue;
        previous = entry;
        AUTO_FREE char *name = make_name(table, entry);
        if (!best || is_better_name(name, best)) {
            free(best);
            best = TAKE(name);
        }
    }
    return best;
}

static const char *shown_name(struct symbol_table *table, size_t index)
{
    const char *name = atomic_load_explicit(&table->shown[index], memory_order_acquire);
    if (name)
        return name;
    AUTO_FREE char *chosen = choose_name(table, index);
    pthread_mutex_lock(&table->lock);
    name = table->shown[index];
    if (!name) {
        name = arena_string(&table->names, chosen);
        atomic_store_explicit(&table->shown[index], name, memory_order_release);
    }
    pthread_mutex_unlock(&table->lock);
    return name;
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, struct symbol *symbol,
                       bool *unsized)
{
    size_t position = vector_address_rank(&table->entries, address);
    for (int depth = 0; position && depth < MOST_NESTING; depth++) {
        const struct symbol_entry *entry = &table->entries.items[position - 1];
        if (address - entry->start < entry->size) {
            *symbol =
                (struct symbol){entry->start, entry_end(entry), shown_name(table, position - 1)};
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
        if (entry->name[0] == name[0] && name_length(entry) == length &&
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
