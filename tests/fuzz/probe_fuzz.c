#include "fuzz.h"
#include "probe/code/functions.h"
#include "probe/code/markers.h"
#include "probe/definition.h"
#include "probe/probe_event.h"

/* The input is taken as a definition, as a marker's arguments, and as a binary. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_string(data, size);
    CLEANUP(probe_definition_deinit) struct probe_definition definition = {0};
    if (!error_discard(probe_definition_parse(text, &definition)))
        FUZZ_REQUIRE(definition.function || definition.file || definition.is_address);

    AUTO_OUTPUT struct output output = OUTPUT_MEMORY;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct usdt_marker typed = {"provider", "name", text};
    const string_list none = {0};
    error_discard(marker_write_arguments(&(struct elf_file){.machine = EM_X86_64}, &typed, 0,
                                         &definition.arguments, &output, &warnings));
    error_discard(marker_write_arguments(&(struct elf_file){.machine = EM_AARCH64}, &typed, 0,
                                         &none, &output, &warnings));
    struct probe_event event;
    if (probe_event_parse(text, &event))
        FUZZ_REQUIRE(event.point + event.point_length <= text + strlen(text));

    CLEANUP(elf_file_destroyp)
    struct elf_file *file = elf_file_create((struct mapped_file){{data, size}, CONTENTS_BORROWED});
    CLEANUP(probe_functions_deinit) struct probe_functions functions = {0};
    AUTO_VECTOR marker_list markers = {0};
    probe_functions_add_elf(&functions, file, NULL);
    markers_read(file, &markers);
    vector_for_each (marker, &markers)
        error_discard(marker_write_arguments(file, marker, 0, &none, &output, &warnings));
    /* A line end would start a second command to the kernel. */
    FUZZ_REQUIRE(!strchr(output_as_string(&output), '\n'));
    return 0;
}
