#include "export/ctf/ctf_metadata.h"

#include "base/destination.h"

bool ctf_has_wall_clock(const struct recording_info *info)
{
    return info->wall_reference &&
           MAX(info->wall_reference, info->clock_reference) < CTF_LATEST_TIME;
}

uint64_t ctf_clock_lead(const struct recording_info *info)
{
    bool leads = ctf_has_wall_clock(info) && info->clock_reference > info->wall_reference;
    return leads ? info->clock_reference - info->wall_reference : 0;
}

static void declare_host(const struct ctf_dialect *dialect, const struct recording_info *info,
                         struct output *metadata)
{
    const char *const rows[][2] = {
        {dialect->host_key, info->hostname},
        {"sysname", "Linux"},
        {dialect->release_key, info->os_release},
        {"version", info->tool_version},
        {"machine", info->arch_name},
        {"domain", "kernel"},
    };
    output_string(metadata, "\nenv {\n");
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (!rows[i][1])
            continue;
        output_printf(metadata, "\t%s = ", rows[i][0]);
        ctf_quote(metadata, rows[i][1]);
        output_string(metadata, ";\n");
    }
    uint64_t offset = ctf_has_wall_clock(info)
                          ? info->wall_reference + ctf_clock_lead(info) - info->clock_reference
                          : 0;
    output_printf(metadata,
                  "%s};\n\n"
                  "clock {\n"
                  "\tname = %s;\n"
                  "\tfreq = 1000000000;\n"
                  "\toffset_s = %" PRIu64 ";\n"
                  "\toffset = %" PRIu64 ";\n"
                  "\tabsolute = %s;\n"
                  "};\n\n",
                  dialect->environment, dialect->clock, offset / NS_PER_SECOND,
                  offset % NS_PER_SECOND, ctf_has_wall_clock(info) ? "TRUE" : "FALSE");
}

struct error *ctf_metadata_write(const char *folder, const struct ctf_dialect *dialect,
                                 const struct recording_info *info, const u64_table *classes)
{
    AUTO_FREE char *path = xasprintf("%s/metadata", folder);
    CLEANUP(destination_deinit) struct destination file = {0};
    TRY(destination_open(&file, path, -1));
    output_string(&file.output, "/* CTF 1.8 */\n\n");
    ctf_declare_types(&file.output);
    declare_host(dialect, info, &file.output);
    ctf_streams_declare(&file.output, dialect->clock,
                        dialect->thread_context ? "int32_t _tid; int32_t _pid;" : NULL);
    vector_for_each (entry, classes)
        ctf_class_declare(entry->pointer, &file.output);
    return destination_finish(&file);
}
