#include "base/parse.h"
#include "cli/commands/push_run.h"
#include "cli/options/input.h"
#include "cli/process/diagnostic.h"
#include "export/push/pusher.h"
#include "import/remote/credentials.h"

#define SHORTEST_EVERY (100 * NS_PER_MS)
#define LONGEST_EVERY (3600 * NS_PER_SECOND)
#define LONGEST_SERVICE 200

struct settings {
    struct capture_options capture;
    struct input_options input;
    struct http_options http;
    struct courier_options courier;
    const char *to, *service, *at;
    string_list labels;
    uint64_t every, renewal;
    enum choice inlines;
    bool flush, quiet;
};

#define AT(field) offsetof(struct settings, field)

static struct error *parse_every(void *field, const char *value)
{
    uint64_t *every = field;
    if (parse_duration(value, NS_PER_SECOND, every) && *every >= SHORTEST_EVERY &&
        *every <= LONGEST_EVERY)
        return NULL;
    return error_usage("'%s' is not a time from 100ms to 1h, such as 10s", value);
}

static struct error *parse_renewal(void *field, const char *value)
{
    uint64_t *renewal = field;
    if (parse_duration(value, NS_PER_SECOND, renewal) && *renewal >= NS_PER_SECOND &&
        *renewal <= INT64_MAX)
        return NULL;
    return error_usage("'%s' is not a time from 1s up, such as 6h", value);
}

static struct error *parse_spool_size(void *field, const char *value)
{
    if (parse_size(value, field) && *(uint64_t *)field >= 4096)
        return NULL;
    return error_usage("'%s' is not a size from 4K up, such as 64M", value);
}

static const struct option options[] = {
    {OPTION_STRING, 0, "to", "URL", AT(to),
     "The store: clickhouse+http://HOST:8123 or pyroscope+http://HOST:4040, or the same with "
     "https. There is no default."},
    {OPTION_STRING, 0, "service", "NAME", AT(service), "The name under which profiles are filed."},
    {OPTION_LIST, 0, "label", "KEY=VALUE", AT(labels),
     "A label beside host, comm, cgroup and container, or in place of one."},
    {OPTION_CALLBACK, 0, "every", "TIME", AT(every),
     "The time that one profile sums up. The default is 10s.", parse_every},
    {OPTION_SWITCH, 0, "inline", NULL, AT(inlines),
     "Name inlined functions, for which debug information is loaded. The default is yes only with "
     "-i."},
    {OPTION_STRING, 0, "spool", "DIR", AT(courier.spool),
     "Where profiles wait for the store. The default is ~/.local/state/stint/spool."},
    {OPTION_CALLBACK, 0, "spool-size", "SIZE", AT(courier.spool_size),
     "Past this size the oldest profiles are dropped. The default is 64M.", parse_spool_size},
    {OPTION_FLAG, 0, "flush", NULL, AT(flush), "Only send what waits in the spool."},
    {OPTION_FLAG, 'q', "quiet", NULL, AT(quiet), "Do not say what was stored."},
    {0},
};

static const struct option input_rows[] = {
    {OPTION_LIST, 'i', "input", "FILE", AT(input.paths),
     "Push this recording or profile instead of sampling; - is standard input."},
    {OPTION_STRING, 0, "at", "TIME", AT(at),
     "File it as if it had ended at this time: now, 2h before now, or a date."},
    {OPTION_FLAG, 'f', "force", NULL, AT(input.force),
     "Use recordings and JIT maps that belong to other users."},
    {0},
};

static const struct option sampling_rows[] = {
    {OPTION_CALLBACK, 'F', "freq", "HZ", AT(capture.sampling.frequency),
     "Samples a second. The default is 19.", option_parse_positive},
    {OPTION_CALLBACK, 'c', "count", "N", AT(capture.sampling.period),
     "Take a sample every N events.", option_parse_positive},
    {OPTION_FLAG, 'g', NULL, NULL, AT(capture.stacks), "Take call stacks, as push always does."},
    {OPTION_CALLBACK, 0, "call-graph", "MODE", AT(capture.sampling.call_graph),
     "How to take them: auto, fp or no, as in 'stint record'.", option_parse_call_graph},
    {OPTION_CALLBACK, 'm', "mmap-pages", "SIZE", AT(capture.sampling.ring_bytes),
     "Each CPU's buffer, in pages or as a size such as 8M.", option_parse_ring_size},
    {OPTION_CALLBACK, 0, "renew", "TIME", AT(renewal),
     "With -a, -C or -G and no command, start afresh this often, which frees the symbols of "
     "programs that have gone. The default is 1h.",
     parse_renewal},
    {0},
};

static bool has_target(const struct target_options *target, const struct invocation *invocation)
{
    return !target_is_renewable(target, invocation) || target->all_cpus || target->cpus.count ||
           target->cgroups;
}

static struct error *check_request(const struct settings *settings, bool samples,
                                   const struct invocation *invocation)
{
    const struct sampling_options *sampling = &settings->capture.sampling;
    bool reads = settings->input.paths.count;
    if (!settings->to)
        return error_usage("there is no default store; name one, as in "
                           "--to clickhouse+http://db:8123");
    if (samples + reads + settings->flush != 1)
        return error_usage("push takes one source: -a, -p PID or a command to sample, -i FILE, or "
                           "--flush");
    if (settings->flush ? settings->service || settings->labels.count : !settings->service)
        return error_usage(settings->flush ? "--flush sends profiles as they were labelled; leave "
                                             "out --service and --label"
                                           : "name the service with --service");
    if (settings->service && (!*settings->service || strlen(settings->service) > LONGEST_SERVICE))
        return error_usage("a service's name has 1 to %d bytes", LONGEST_SERVICE);
    if (settings->at && !reads)
        return error_usage("--at gives a time to a recording; name one with -i");
    if (settings->renewal &&
        !(samples && target_is_renewable(&settings->capture.target, invocation)))
        return error_usage("--renew goes with -a, -C or -G and no command; leave it out");
    if (!samples && (sampling->frequency || sampling->period || sampling->ring_bytes ||
                     sampling->call_graph.mode || settings->capture.events.specs.count))
        return error_usage("-e, -F, -c, -m and --call-graph say how to sample, which -i and "
                           "--flush do not; leave them out");
    return NULL;
}

static void notify(const char *message)
{
    diagnostic_print("%s", message);
}

static struct error *push_recordings(struct settings *settings, struct pusher *pusher,
                                     struct invocation *invocation)
{
    if (settings->at)
        TRY(parse_wall_time(settings->at, &pusher->end_time));
    pusher->end_time *= NS_PER_SECOND;
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    TRY(inputs_open(&inputs, &settings->input, invocation));
    return recordings_for_each(inputs_recordings(&inputs), pusher_add_recording, pusher);
}

/* A capture has done its job even if the store was away, so its status is 3 and not 1. */
static struct error *sum_up(struct courier *courier, const struct settings *settings, bool samples,
                            struct warnings *warnings)
{
    struct parcel_count totals[FATE_COUNT];
    struct error *error = courier_finish(courier, totals);
    CLEANUP(string_list_deinit) string_list undelivered = {0};
    for (enum fate fate = FATE_STORED + 1; fate < FATE_COUNT; fate++) {
        if (totals[fate].parcels)
            vector_push(&undelivered, fate_describe(fate, totals[fate]));
    }
    AUTO_FREE char *stored = fate_describe(FATE_STORED, totals[FATE_STORED]);
    if (!settings->quiet)
        diagnostic_print("%s", stored);
    AUTO_FREE char *missing = string_list_join(&undelivered, "; ");
    const char *remedy = totals[FATE_WAITING].parcels
                             ? "; the next push to this address sends what waits, as does --flush"
                             : "";
    if (*missing && !samples && !error)
        return error_create("%s", missing);
    if (*missing)
        warnings_add_damage(warnings, "undelivered", "%s%s", missing, remedy);
    if (!samples || !error)
        return error;
    warnings_add_damage(warnings, "store", "%s", error->message);
    error_destroy(error);
    return NULL;
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    bool samples = has_target(&settings->capture.target, invocation);
    TRY(check_request(settings, samples, invocation));
    CLEANUP(pusher_deinit)
    struct pusher pusher = {.service = settings->service,
                            .every_ns = settings->every,
                            .inlines = choice_or(settings->inlines, !samples)};
    TRY(pusher_set_labels(&pusher, &settings->labels));
    CLEANUP(profile_store_deinit) struct profile_store store;
    TRY(profile_store_open(&store, settings->to, &settings->http));
    TRY(store.kind->check(&store.address, settings->service));
    /* The command that is profiled has no business with them. */
    if (samples)
        unsetenv(CREDENTIALS_VARIABLE);
    CLEANUP(courier_destroyp) struct courier *courier = NULL;
    settings->courier.notify = notify;
    TRY(courier_create(&store, &settings->courier, &courier));
    pusher.kind = store.kind;
    pusher.courier = courier;
    struct image_options images = settings->input.images;
    images.force = settings->input.force;
    if (samples)
        TRY(push_capture(&settings->capture, images, settings->renewal, &pusher, invocation));
    else if (!settings->flush)
        TRY(push_recordings(settings, &pusher, invocation));
    return sum_up(courier, settings, samples, invocation->warnings);
}

static void release(void *untyped)
{
    event_options_deinit(&((struct settings *)untyped)->capture.events);
}

const struct command push_command = {
    .name = "push",
    .summary = "Sample all the time, and send the profiles to a store",
    .usage = "--to URL --service NAME [OPTIONS] -a | -p PID | -i FILE\n"
             "--to URL --service NAME [OPTIONS] [--] COMMAND [ARGUMENTS]\n"
             "--to URL --flush",
    .description = "Samples at a low rate, names the stacks on this host, and sends a sum to "
                   "ClickHouse or Pyroscope every ten seconds. While the store is away, profiles "
                   "wait on disk. report, diff and export read ClickHouse like a recording.",
    .examples =
        (const struct example[]){
            {"stint push --to clickhouse+http://db:8123 --service shop --label zone=a -a",
             "Profile this machine until stopped."},
            {"stint push --to pyroscope+https://profiles:4040 --service shop -- ./server",
             "Profile one program for as long as it runs."},
            {"stint push --to clickhouse+http://db:8123 --service shop -i perf.data",
             "Store a recording."},
            {0}},
    .groups = (const struct option_group[]){{"Store", options, 0},
                                            {"Store", connection_option_rows, AT(http)},
                                            {"Target", target_option_rows, AT(capture.target)},
                                            {"Sampling", event_option_rows, AT(capture.events)},
                                            {"Sampling", sampling_rows, 0},
                                            {"Recordings", input_rows, 0},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.every = 10 * NS_PER_SECOND,
                                         .courier.spool_size = (uint64_t)64 << 20},
    .run = run,
    .release = release,
};
