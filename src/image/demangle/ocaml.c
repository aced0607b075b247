/* camlList__map_123 is List.map_123, and $2b is the character with that code. */
#include <ctype.h>

#include "base/output.h"
#include "base/parse.h"
#include "image/demangle/demangle.h"

char *demangle_ocaml(const char *name)
{
    const char *at = after_prefix(name, "caml");
    if (!at || !isupper((unsigned char)*at))
        return NULL;
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    while (*at) {
        if (at[0] == '_' && at[1] == '_') {
            output_char(&text, '.');
            at += 2;
        } else if (at[0] == '$' && isxdigit((unsigned char)at[1]) &&
                   isxdigit((unsigned char)at[2])) {
            output_char(&text, (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16));
            at += 3;
        } else {
            output_char(&text, *at++);
        }
    }
    return output_take_string(&text);
}
