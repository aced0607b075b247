#include "cli/options/target_options.h"

#include "cli/process/diagnostic.h"
#include "tui/feed.h"

#define TARGET(field) offsetof(struct target_options, field)

const struct option target_option_rows[] = {
    {OPTION_FLAG, 'a', "all-cpus", NULL, TARGET(all_cpus), "observe every task on every CPU"},
    {OPTION_RANGES, 'C', "cpu", "CPUS", TARGET(cpus), "observe these CPUs, such as 0-3,8"},
    {OPTION_RANGES, 'p', "pid", "PID", TARGET(pids), "observe these running processes"},
    {OPTION_FLAG, 0, "descendants", NULL, TARGET(descendants),
     "with -p, also their children that already run, and theirs"},
    {OPTION_RANGES, 't', "tid", "TID", TARGET(tids), "observe these running threads"},
    {OPTION_STRING, 'u', "uid", "USER", TARGET(user), "observe the running processes of this user"},
    {OPTION_STRING, 'G', "cgroup", "NAME", TARGET(cgroups),
     "observe this cgroup; with commas, one for each event"},
    {0},
};

static struct error *parse_delay(void *field, const char *value)
{
    return control_parse_delay(field, value);
}

const struct option control_option_rows[] = {
    {OPTION_CALLBACK, 'D', "delay", "MS", 0,
     "start after this long; -1 waits for --control, and 10-20,30-40 observes only in those ranges",
     parse_delay},
    {OPTION_STRING, 0, "control", "CHANNEL", offsetof(struct control_options, channel),
     "fifo:CTL[,ACK] or fd:CTL[,ACK]; obey enable, disable, ping, stop and (in record) snapshot "
     "from CTL, and answer each on ACK"},
    {0},
};

static struct error *parse_event(void *field, const char *value)
{
    struct event_options *events = field;
    events->latest = events->specs.count;
    return event_specs_parse(value, &events->specs);
}

static struct error *parse_filter(void *field, const char *value)
{
    struct event_options *events = field;
    return event_specs_set_filter(&events->specs, events->latest, value);
}

const struct option event_option_rows[] = {
    {OPTION_CALLBACK, 'e', "event", "EVENT", 0, "events, with commas; 'stint list' names them",
     .parse = parse_event},
    {OPTION_CALLBACK, 0, "filter", "FILTER", 0,
     "keep what matches, for the tracepoints of the -e before it", .parse = parse_filter},
    {0},
};

void event_options_deinit(struct event_options *events)
{
    event_specs_deinit(&events->specs);
}

static void notify(void *feed, const char *message)
{
    if (feed)
        feed_close(feed, false, 0);
    diagnostic_print("%s", message);
}

struct session_options session_options_for(struct invocation *invocation,
                                           const struct target_options *target,
                                           bool stdout_is_taken)
{
    return (struct session_options){.target = target,
                                    .argv = invocation->argv,
                                    .stdout_to_stderr = stdout_is_taken,
                                    .warnings = invocation->warnings,
                                    .notify = notify,
                                    .status = &invocation->status};
}
