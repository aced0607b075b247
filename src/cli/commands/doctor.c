#include "base/escape.h"
#include "base/json.h"
#include "capture/doctor/diagnosis.h"
#include "cli/options/command.h"

#define VERDICT_WIDTH 9
#define NAME_WIDTH 19

struct settings {
    bool json;
};

static const char *const verdicts[] = {
    [VERDICT_WORKS] = "ok",
    [VERDICT_LIMITED] = "limited",
    [VERDICT_MISSING] = "missing",
};

static void print_text(const finding_list *findings, struct output *output)
{
    vector_for_each (finding, findings) {
        output_printf(output, "%-*s%-*s", VERDICT_WIDTH, verdicts[finding->verdict], NAME_WIDTH,
                      finding->name);
        escape_text(output, finding->detail);
        if (finding->remedy) {
            output_printf(output, "\n%*sfix: ", VERDICT_WIDTH + NAME_WIDTH, "");
            escape_text(output, finding->remedy);
        }
        output_char(output, '\n');
    }
}

static void print_json(const finding_list *findings, const struct permissions *permissions,
                       struct warnings *warnings, struct output *output)
{
    struct json json = json_begin_document(output);
    json_begin_array(&json, "checks");
    vector_for_each (finding, findings) {
        json_begin_object(&json, NULL);
        json_string(&json, "name", finding->name);
        json_string(&json, "state", verdicts[finding->verdict]);
        json_string(&json, "detail", finding->detail);
        json_string(&json, "fix", finding->remedy);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_begin_object(&json, "cache");
    json_string(&json, "folder", permissions->cache_folder);
    json_unsigned(&json, "bytes", permissions->cache.own_bytes);
    json_unsigned(&json, "shared_bytes", permissions->cache.linked_bytes);
    json_end_object(&json);
    json_end_document(&json, warnings);
}

static struct error *run(void *data, struct invocation *invocation)
{
    const struct settings *settings = data;
    CLEANUP(permissions_deinit) struct permissions permissions = {0};
    permissions_examine(&permissions);
    CLEANUP(findings_deinit) finding_list findings = {0};
    diagnose(&permissions, &findings);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    if (settings->json)
        print_json(&findings, &permissions, invocation->warnings, &output);
    else
        print_text(&findings, &output);
    return output_flush(&output);
}

static const struct option rows[] = {
    {OPTION_FLAG, 0, "json", NULL, offsetof(struct settings, json), "print JSON"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what works for this user on this machine",
    .usage = "[--json]",
    .description = "Checks sampling, kernel symbols, hardware counters, tracepoints, probes, BPF "
                   "and the limits "
                   "of a container. For each gap it gives the narrowest change that closes it. It "
                   "changes nothing itself.",
    .examples =
        (const struct example[]){
            {"stint doctor", "See what you can observe, and how to get the rest."}, {0}},
    .groups = (const struct option_group[]){{"Options", rows}, {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
