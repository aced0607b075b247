/* A call with any arguments, which point at any bytes, stays one line of text. */
#include "fuzz.h"

#include "base/cursor.h"
#include "text/syscalls/syscall_line.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_make(data, size, false);
    struct syscall_event event = {.arch = cursor_u8(&input) % (ARCH_RISCV64 + 1), .entered = true};
    event.number = cursor_u16(&input);
    event.exited = cursor_u8(&input) & 1;
    event.result = (int64_t)cursor_u64(&input);
    for (size_t i = 0; i < SYSCALL_MOST_ARGUMENTS; i++)
        event.arguments[i] = cursor_u64(&input);
    event.contents = (struct bytes){input.at, cursor_left(&input)};
    AUTO_FREE char *name = fuzz_string(input.at, cursor_left(&input));
    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    syscall_line_print(&(struct syscall_line_style){.names = true},
                       &(struct traced_thread){.name = name}, &event, &output);
    for (size_t i = 0; i + 1 < output.size; i++)
        FUZZ_REQUIRE((uint8_t)output.data[i] >= ' ');
    return 0;
}
