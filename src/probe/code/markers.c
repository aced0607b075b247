#include "probe/code/markers.h"

#include <ctype.h>
#include <stdio.h>

#include "base/parse.h"
#include "image/elf/elf_symbols.h"
#include "probe/code/names.h"
#include "probe/code/registers.h"

#define NOTE_TYPE_MARKER 3
#define MOST_ARGUMENTS 32

void markers_read(const struct elf_file *file, marker_list *markers)
{
    const struct elf_section *notes = elf_section_named(file, ".note.stapsdt");
    const struct elf_section *base = elf_section_named(file, ".stapsdt.base");
    if (!notes)
        return;
    for (struct cursor cursor = elf_cursor(file, notes->bytes); cursor_left(&cursor);) {
        uint32_t name_size = cursor_u32(&cursor), size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        cursor_take(&cursor, align_up(name_size, 4));
        struct cursor note = cursor_split(&cursor, align_up(size, 4));
        struct usdt_marker marker = {.address = elf_word(file, &note)};
        uint64_t noted_base = elf_word(file, &note);
        marker.semaphore = elf_word(file, &note);
        marker.provider = cursor_string(&note);
        marker.name = cursor_string(&note);
        marker.arguments = cursor_string(&note);
        /* Prelinking moves the sections, and leaves the notes as they were. */
        uint64_t shift = base && noted_base ? base->address - noted_base : 0;
        marker.address += shift;
        marker.semaphore += marker.semaphore ? shift : 0;
        if (type == NOTE_TYPE_MARKER && !note.failed)
            vector_push(markers, marker);
    }
}

bool marker_matches(const struct usdt_marker *marker, const char *provider, const char *name)
{
    return probe_name_matches(name, marker->name) &&
           (!provider || probe_name_matches(provider, marker->provider));
}

static bool find_symbol(const struct elf_file *file, uint32_t type, const char *name,
                        uint64_t *address)
{
    const struct elf_section *table = elf_section_of_type(file, type);
    if (!table)
        return false;
    struct bytes names = elf_linked_strings(file, table);
    struct elf_symbol symbol;
    for (uint64_t i = 0; elf_symbol_at(file, table, i, &symbol); i++) {
        *address = symbol.value;
        if (symbol.section != SHN_UNDEF && symbol.name < names.size &&
            !strcmp((const char *)names.data + symbol.name, name))
            return true;
    }
    return false;
}

/* `sum` is like "counter", "8+table" or "table+8". */
static char *fetch_variable(const struct elf_file *file, const char *sum, uint64_t bias)
{
    CLEANUP(string_list_deinit) string_list terms = {0};
    string_list_split(&terms, sum, "+");
    uint64_t total = 0, value;
    vector_for_each (term, &terms) {
        if (!parse_unsigned(*term, &value) && !find_symbol(file, SHT_SYMTAB, *term, &value) &&
            !find_symbol(file, SHT_DYNSYM, *term, &value))
            return NULL;
        total += value;
    }
    return xasprintf("@+0x%" PRIx64, total - bias);
}

static char *fetch_memory(unsigned machine, const char *base, const char *displacement)
{
    const char *name = probe_register_of_assembler(machine, base);
    int64_t offset = 0;
    if (!name || (displacement && *displacement && !parse_signed(displacement, &offset)))
        return NULL;
    return xasprintf("%+" PRId64 "(%s)", offset, name);
}

/* An assembler operand in the kernel's syntax, for the caller to free; else NULL. */
static char *fetch_operand(const struct elf_file *file, char *operand, uint64_t bias)
{
    int64_t constant;
    const char *name = probe_register_of_assembler(file->machine, operand);
    if (name)
        return xstrdup(name);
    if (parse_signed(operand + (*operand == '$'), &constant))
        return xasprintf("\\%" PRId64, constant);
    if (!ends_with(operand, "]") && !ends_with(operand, ")"))
        return NULL;
    operand[strlen(operand) - 1] = '\0';
    if (*operand == '[') { /* [sp, 12] */
        operand++;
        const char *base = strsep(&operand, ",");
        return fetch_memory(file->machine, base, operand ? operand + strspn(operand, " #") : NULL);
    }
    const char *displacement = strsep(&operand, "("); /* -8(%rbp) */
    if (!operand)
        return NULL;
    return strcmp(operand, "%rip") ? fetch_memory(file->machine, operand, displacement)
                                   : fetch_variable(file, displacement, bias);
}

static size_t argument_length(const char *text)
{
    size_t length = strcspn(text, " [");
    return text[length] == '[' ? strcspn(text, "]") + (strchr(text, ']') != NULL) : length;
}

struct marker_argument {
    char *fetch; /* NULL if a probe cannot */
    char type[8];
    bool is_retyped;
};

typedef VECTOR(struct marker_argument) marker_arguments;

static void marker_arguments_deinit(marker_arguments *arguments)
{
    vector_for_each (argument, arguments)
        free(argument->fetch);
    vector_deinit(arguments);
}

/* `text` is like "-4@%edi", and has an f after the size for floating point. */
static struct marker_argument parse_argument(const struct elf_file *file, char *text, uint64_t bias)
{
    char *operand = strchr(text, '@'), *rest = text;
    long size = operand ? strtol(text, &rest, 10) : file->wide ? 8 : 4;
    if (size < -8 || size > 8 || __builtin_popcountl((unsigned long)labs(size)) != 1 ||
        (operand && rest != operand))
        return (struct marker_argument){0};
    struct marker_argument argument = {fetch_operand(file, operand ? operand + 1 : text, bias)};
    /* Half of it is in a register that the note does not name. */
    if (!file->wide && labs(size) == 8 && argument.fetch && *argument.fetch == '%')
        free(TAKE(argument.fetch));
    snprintf(argument.type, sizeof argument.type, "%c%ld", size < 0 ? 's' : 'u', labs(size) * 8);
    return argument;
}

static void parse_arguments(const struct elf_file *file, const struct usdt_marker *marker,
                            uint64_t offset, marker_arguments *arguments, struct warnings *warnings)
{
    const char *at = marker->arguments;
    while (*(at += strspn(at, " ")) && arguments->count < MOST_ARGUMENTS) {
        size_t length = argument_length(at);
        AUTO_FREE char *text = xstrndup(at, length);
        vector_push(arguments, parse_argument(file, text, marker->address - offset));
        if (!vector_last(arguments)->fetch)
            warnings_add(warnings, "probe-argument",
                         "arg%zu of sdt_%s:%s is left out, because a probe cannot fetch '%.*s'%s",
                         arguments->count, marker->provider, marker->name, (int)length, at,
                         memmem(at, length, "f@", 2) ? ", which is floating point" : "");
        at += length;
    }
}

static struct error *write_typed(const struct elf_file *file, marker_arguments *arguments,
                                 const char *typed, struct output *output)
{
    AUTO_FREE char *copy = xstrdup(typed);
    char *type = copy;
    const char *name = strchr(type, '=') ? strsep(&type, "=") : NULL, *word = strsep(&type, ":");
    if (!isalpha((unsigned char)*word) && *word != '_') {
        output_printf(output, " %s", typed);
        return NULL;
    }
    uint64_t number = 0;
    if (!after_prefix(word, "arg") || !parse_unsigned(word + strlen("arg"), &number) ||
        number - 1 >= arguments->count || !arguments->items[number - 1].fetch)
        return error_usage("the marker has no '%s' to fetch; its %zu arguments are arg1 and so on",
                           word, arguments->count);
    struct marker_argument *argument = &arguments->items[number - 1];
    bool is_string = type && ends_with(type, "string");
    if (is_string && !file->wide && sizeof(void *) > 4 && !strchr("%\\", *argument->fetch))
        return error_create("%s is a 32-bit pointer in memory, which this kernel would read as 64 "
                            "bits; leave out :%s",
                            word, type);
    argument->is_retyped |= !name || !strcmp(name, word);
    output_printf(output, is_string ? " %s=+0(%s):%s%s" : " %s=%s:%s%s", name ?: word,
                  argument->fetch, type ?: argument->type,
                  type && strlen(type) == 1 ? argument->type + 1 : "");
    return NULL;
}

struct error *marker_write_arguments(const struct elf_file *file, const struct usdt_marker *marker,
                                     uint64_t offset, const string_list *typed,
                                     struct output *output, struct warnings *warnings)
{
    CLEANUP(marker_arguments_deinit) marker_arguments arguments = {0};
    AUTO_OUTPUT struct output chosen = OUTPUT_MEMORY;
    parse_arguments(file, marker, offset, &arguments, warnings);
    vector_for_each (text, typed)
        TRY(write_typed(file, &arguments, *text, &chosen));
    for (size_t i = 0; i < arguments.count; i++) {
        const struct marker_argument *argument = &arguments.items[i];
        if (argument->fetch && !argument->is_retyped)
            output_printf(output, " arg%zu=%s:%s", i + 1, argument->fetch, argument->type);
    }
    output_string(output, output_as_string(&chosen));
    return NULL;
}
