#include "probe/markers.h"

#include <ctype.h>

#include "base/parse.h"
#include "image/elf/elf_symbols.h"
#include "probe/registers.h"

#define NOTE_TYPE_MARKER 3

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

void marker_write_arguments(const struct elf_file *file, const struct usdt_marker *marker,
                            uint64_t offset, struct output *output, struct warnings *warnings)
{
    enum {
        MOST_ARGUMENTS = 32
    };
    const char *at = marker->arguments;
    for (int number = 1; *(at += strspn(at, " ")) && number <= MOST_ARGUMENTS; number++) {
        AUTO_FREE char *argument = xstrndup(at, argument_length(at));
        char *operand = strchr(argument, '@');
        long size = operand ? strtol(argument, NULL, 10) : 8;
        size_t length = strlen(argument);
        bool sized = size >= -8 && size <= 8 && __builtin_popcountl((unsigned long)labs(size)) == 1;
        AUTO_FREE char *fetch =
            fetch_operand(file, operand ? operand + 1 : argument, marker->address - offset);
        if (fetch && sized)
            output_printf(output, " arg%d=%s:%c%ld", number, fetch, size < 0 ? 's' : 'u',
                          labs(size) * 8);
        else
            warnings_add(warnings, "probe-argument",
                         "arg%d of sdt_%s:%s is left out, because a probe cannot fetch '%.*s'",
                         number, marker->provider, marker->name, (int)length, at);
        at += length;
    }
}
