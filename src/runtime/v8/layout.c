#include "runtime/v8/layout.h"

#include <stdio.h>

#include "image/elf/elf_symbols.h"

static const struct v8_layout layouts[] = {
    /* node 20 */
    {.major = 11,
     .minor = 3,
     .function_shared = 24,
     .code_data = 16,
     .code_positions = 24,
     .code_size = 56,
     .instructions_start = 16,
     .instructions_alignment = 32,
     .baseline_kind = 11},
    /* node 22 */
    {.major = 12,
     .minor = 4,
     .function_shared = 32,
     .code_data = 8,
     .code_positions = 16,
     .code_size = 52,
     .instructions_start = 32,
     .instructions_alignment = 32,
     .baseline_kind = 10},
};

/* Their numbers depend on the options of the build. */
static const char *const type_names[V8_TYPE_COUNT] = {
    [V8_FUNCTION] = "v8dbg_type_JSFunction__JS_FUNCTION_TYPE",
    [V8_SHARED] = "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
    [V8_SCOPE] = "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE",
    [V8_SCRIPT] = "v8dbg_type_Script__SCRIPT_TYPE",
    [V8_BYTECODE] = "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE",
    [V8_FEEDBACK] = "v8dbg_type_FeedbackVector__FEEDBACK_VECTOR_TYPE",
    [V8_CODE] = "v8dbg_type_Code__CODE_TYPE",
    [V8_INSTRUCTIONS] = "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE",
};

/* 0 if it is not exported. */
static uint32_t exported_number(const struct elf_file *file, const char *name)
{
    struct elf_symbol symbol;
    if (!elf_find_export(file, name, &symbol))
        return 0;
    struct cursor value = elf_cursor(file, elf_bytes_at_address(file, symbol.value));
    return cursor_u32(&value);
}

static bool take_types(const struct elf_file *file, struct v8_layout *layout)
{
    for (size_t type = 0; type < V8_TYPE_COUNT; type++) {
        layout->types[type] = (uint16_t)exported_number(file, type_names[type]);
        if (!layout->types[type])
            return false;
    }
    return true;
}

enum recognition v8_recognise(const struct elf_file *file, void *facts,
                              char version[LONGEST_VERSION])
{
    uint32_t major = exported_number(file, "_ZN2v88internal7Version6major_E");
    if (!major)
        return RUNTIME_ABSENT;
    uint32_t minor = exported_number(file, "_ZN2v88internal7Version6minor_E");
    snprintf(version, LONGEST_VERSION, "with V8 %u.%u", major, minor);
    bool has_full_pointers = exported_number(file, "v8dbg_TaggedSize") == sizeof(uint64_t);
    for (size_t i = 0; has_full_pointers && i < ARRAY_SIZE(layouts); i++) {
        struct v8_layout *layout = facts;
        *layout = layouts[i];
        if (layout->major == major && layout->minor == minor && take_types(file, layout))
            return RUNTIME_KNOWN;
    }
    return RUNTIME_UNKNOWN_VERSION;
}
