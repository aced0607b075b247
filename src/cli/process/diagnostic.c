#include "cli/process/diagnostic.h"

#include "base/escape.h"

void diagnostic_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO_OUTPUT struct output output = OUTPUT_STDERR;
    output_string(&output, "stint: ");
    const char *rest = message;
    for (const char *end; (end = strstr(rest, "\n  ")); rest = end + 1) {
        escape_text_bytes(&output, rest, (size_t)(end - rest));
        output_char(&output, '\n');
    }
    escape_text(&output, rest);
    output_char(&output, '\n');
    error_discard(output_flush(&output));
}

void diagnostic_print_warnings(struct warnings *warnings)
{
    warnings_sort(warnings);
    vector_for_each (warning, &warnings->list)
        diagnostic_print("warning: %s", warning->message);
}
