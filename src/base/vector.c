#include "base/vector.h"

#include "base/output.h"

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t doubled = *capacity ? *capacity * 2 : 4;
    *capacity = MAX(doubled, wanted);
    return xreallocarray(items, *capacity, item_size);
}

void string_list_deinit(string_list *list)
{
    vector_for_each (text, list)
        free(*text);
    vector_deinit(list);
}

void string_list_add(string_list *list, const char *text)
{
    vector_push(list, xstrdup(text));
}

void string_list_split(string_list *list, const char *text, const char *separators)
{
    while (*text) {
        text += strspn(text, " \t");
        size_t part = strcspn(text, separators);
        size_t length = part;
        while (length && (text[length - 1] == ' ' || text[length - 1] == '\t'))
            length--;
        if (length)
            vector_push(list, xstrndup(text, length));
        text += part + (text[part] != '\0');
    }
}

bool string_list_contains(const string_list *list, const char *text)
{
    vector_for_each (item, list) {
        if (!strcmp(*item, text))
            return true;
    }
    return false;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void string_list_sort(string_list *list)
{
    vector_sort(list, compare_strings);
}

char *string_list_join(const string_list *list, const char *separator)
{
    struct output joined = OUTPUT_MEMORY;
    for (size_t i = 0; i < list->count; i++) {
        output_string(&joined, i ? separator : "");
        output_string(&joined, list->items[i]);
    }
    return output_take_string(&joined);
}

bool int_list_contains(const int_list *list, int value)
{
    vector_for_each (item, list) {
        if (*item == value)
            return true;
    }
    return false;
}

static int compare_ints(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

void int_list_sort_unique(int_list *list)
{
    vector_sort_unique(list, compare_ints, merge_nothing);
}
