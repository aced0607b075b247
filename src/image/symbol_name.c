#include "image/symbol_name.h"

#include "base/output.h"
#include "base/parse.h"
#include "image/demangle/demangle.h"
#include "image/mapped_file.h"

#define MOST_NAME_LENGTH 65536
#define ADA_SEARCH_SIZE ((size_t)256 << 10)
#define MOST_FOLDED_SHOWN 4

size_t symbol_name_length(const struct symbol_entry *entry)
{
    if (!(entry->flags & SYMBOL_IN_LINE))
        return strnlen(entry->name, MOST_NAME_LENGTH);
    size_t length = 0;
    while (entry->name[length] != '\t' && entry->name[length] != '\n')
        length++;
    return length;
}

/* All Ada code refers to GNAT's run-time library, and global names come last. */
static bool has_ada(struct symbol_table *table)
{
    static const char mark[] = "__gnat_";
    size_t size = MIN(table->strings.size, ADA_SEARCH_SIZE);
    struct bytes strings = bytes_slice(table->strings, table->strings.size - size, size);
    if (table->ada == ADA_UNKNOWN)
        table->ada = strings.size && memmem(strings.data, strings.size, mark, sizeof mark - 1)
                         ? ADA_PRESENT
                         : ADA_ABSENT;
    return table->ada == ADA_PRESENT;
}

static char *make_name(struct symbol_table *table, const struct symbol_entry *entry)
{
    AUTO_FREE char *raw = xstrndup(entry->name, symbol_name_length(entry));
    AUTO_FREE char *demangled = table->no_demangle ? NULL : demangle(raw);
    if (!demangled && !table->no_demangle && may_be_ada(raw) && has_ada(table))
        demangled = demangle_ada(raw);
    if (entry->flags & SYMBOL_PLT)
        return xasprintf("%s@plt", demangled ? demangled : raw);
    return demangled ? TAKE(demangled) : TAKE(raw);
}

/* kallsyms does not say what is a label, but those of the linker script have names of their own. */
static bool is_label(const struct symbol_entry *entry)
{
    if (!(entry->flags & SYMBOL_IN_LINE) || entry->name[0] != '_')
        return entry->flags & SYMBOL_LABEL;
    AUTO_FREE char *name = xstrndup(entry->name, symbol_name_length(entry));
    return ends_with(name, "text") || ends_with(name, "_start") || ends_with(name, "_end") ||
           after_prefix(name, "__start_") || after_prefix(name, "__stop_") ||
           after_prefix(name, "__end_");
}

/* A function goes before a label. Then, as in perf, the last of those without a size wins, or else
 * the strongest binding. */
static size_t rank_of(const struct symbol_entry *entry, size_t position, size_t count)
{
    size_t binding = entry->flags & SYMBOL_WEAK ? 0 : entry->flags & SYMBOL_GLOBAL ? 2 : 1;
    size_t rank = entry->flags & SYMBOL_UNSIZED ? position : count + binding;
    return count == 1 || is_label(entry) ? rank : rank + count + 3;
}

static bool is_better_name(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), others = strspn(other, "_");
    return underscores != others ? underscores < others : strlen(name) > strlen(other);
}

static bool is_mangled(const struct symbol_entry *entry)
{
    return entry->name[0] == '_' && (entry->name[1] == 'Z' || entry->name[1] == 'R');
}

/* Whether it may be a function of its own, where others share its address. C libraries give one
 * function many names on purpose, but those are weak or reserved, or else exported by a linker that
 * cannot fold. The compiler folds static functions and those of C++ and Rust by itself. */
static bool may_be_folded(const struct symbol_table *table, const struct symbol_entry *entry)
{
    if (entry->flags & (SYMBOL_UNSIZED | SYMBOL_LABEL | SYMBOL_PLT))
        return false;
    return is_mangled(entry) || (entry->name[0] != '_' && !(entry->flags & SYMBOL_WEAK) &&
                                 (table->may_be_folded || !(entry->flags & SYMBOL_GLOBAL)));
}

/* As mmap beside __mmap: a weak alias that the linker has made local. */
static bool has_reserved_twin(const struct symbol_entry *entry, const struct symbol_entry *aliases,
                              size_t count)
{
    for (size_t i = 0; i < count && !(entry->flags & SYMBOL_IN_LINE); i++) {
        const char *plain =
            aliases[i].flags & SYMBOL_IN_LINE ? NULL : after_prefix(aliases[i].name, "__");
        if (plain && !strcmp(plain, entry->name))
            return true;
    }
    return false;
}

/* Nothing says which of several folded functions ran, so the name lists them. NULL for just one. */
static char *name_folded(struct symbol_table *table, const struct symbol_entry *aliases,
                         size_t count)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    for (const struct symbol_entry *entry = aliases; entry < aliases + count; entry++) {
        AUTO_FREE char *name =
            may_be_folded(table, entry) && !has_reserved_twin(entry, aliases, count)
                ? make_name(table, entry)
                : NULL;
        if (name && !is_mangled(entry))
            name[strcspn(name, ".@")] = '\0';
        if (name && !string_list_contains(&names, name))
            vector_push(&names, TAKE(name));
    }
    if (names.count < 2)
        return NULL;
    string_list_sort(&names);
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    size_t shown = names.count > MOST_FOLDED_SHOWN ? MOST_FOLDED_SHOWN - 1 : names.count;
    for (size_t i = 0; i < shown; i++)
        output_printf(&text, "%s%s", i ? FOLDED_SEPARATOR : "", names.items[i]);
    if (shown < names.count)
        output_printf(&text, FOLDED_SEPARATOR "%zu others", names.count - shown);
    return output_take_string(&text);
}

/* .dynsym repeats .symtab, and demangling is slow. */
static bool repeats(const struct symbol_entry *entry, const struct symbol_entry *other)
{
    return other && !((entry->flags | other->flags) & SYMBOL_IN_LINE) &&
           !strcmp(entry->name, other->name);
}

static bool are_one_name(const struct symbol_entry *aliases, size_t count)
{
    while (count > 1 && repeats(&aliases[count - 1], aliases))
        count--;
    return count == 1;
}

char *symbol_name_choose(struct symbol_table *table, const struct symbol_entry *aliases,
                         size_t count, const char **mangled)
{
    *mangled = NULL;
    char *best = are_one_name(aliases, count) ? NULL : name_folded(table, aliases, count);
    if (best)
        return best;
    size_t rank = 0;
    for (size_t i = 0; i < count; i++)
        rank = MAX(rank, rank_of(&aliases[i], i, count));
    const struct symbol_entry *previous = NULL;
    for (const struct symbol_entry *entry = aliases; entry < aliases + count; entry++) {
        if (rank_of(entry, (size_t)(entry - aliases), count) != rank || repeats(entry, previous))
            continue;
        previous = entry;
        AUTO_FREE char *name = make_name(table, entry);
        if (best && !is_better_name(name, best))
            continue;
        free(best);
        best = TAKE(name);
        bool is_plain = entry->flags & (SYMBOL_IN_LINE | SYMBOL_PLT) || table->no_demangle;
        *mangled = !is_plain && is_mangled(entry) ? entry->name : NULL;
    }
    return best;
}
