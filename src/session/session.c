#include "session/session.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/escape.h"
#include "base/parallel.h"
#include "capture/target/cpu_watch.h"
#include "session/signals.h"
#include "tui/terminal.h"

/* No signal tells of the end of a process that is not our child. */
#define TARGET_CHECK (20 * NS_PER_MS)
/* Rare, because each wake-up shows in the counts of the whole machine. */
#define LONGEST_TICK NS_PER_SECOND
/* How long a command has to end before the user is told what we are waiting for. */
#define SILENT_WAIT (200 * NS_PER_MS)
#define MOST_COMMANDS_A_TICK 64

struct session {
    struct session_options options;
    struct signals signals;
    struct workload workload;
    struct target target;
    struct cpu_watch cpus;
    struct engine engine;
    struct control_channel channel;
    uint64_t started;
    size_t turns_done;
    bool is_paused, has_observed;
    _Atomic enum session_end end;
    atomic_bool switch_requested;
};

/* --timeout, --interval-count and `stop` ask for the end of the command, so they need no word. */
static const char *const reasons[] = {
    [END_CLOSED_PIPE] = "the reader of the output has gone",
    [END_MAX_SIZE] = "--max-size was reached",
    [END_MAX_EVENTS] = "--max-events was reached",
    [END_VIEW_CLOSED] = "the view was closed",
    [END_TARGET_EXITED] = "the target has exited",
};

struct error *session_create(const struct session_options *options, struct session **session)
{
    const struct control_options *control = &options->control;
    if (control->starts_paused && !control->turn_count && !control->channel)
        return error_usage("-D -1 waits for the command enable, so it needs --control");
    CLEANUP(session_destroyp) struct session *made = NEW(struct session);
    made->options = *options;
    /* The other CPUs may be running the target. */
    threads_forbid_moves();
    struct error *error = signals_init(&made->signals, options->keeps_usr2);
    TRY(error_first(error,
                    control_channel_open(&made->channel, control->channel, made->signals.fd)));
    *session = TAKE(made);
    return NULL;
}

static void forget_run(struct session *session)
{
    cpu_watch_deinit(&session->cpus);
    target_deinit(&session->target);
    workload_deinit(&session->workload);
    session->cpus = (struct cpu_watch){0};
    session->end = END_NONE;
}

void session_destroy(struct session *session)
{
    forget_run(session);
    control_channel_deinit(&session->channel);
    signals_deinit(&session->signals);
    free(session);
}

struct error *session_prepare(struct session *session, const struct workload_options *workload)
{
    const struct session_options *options = &session->options;
    forget_run(session);
    struct workload_options how = workload ? *workload : (struct workload_options){0};
    how.stdout_to_stderr = options->stdout_to_stderr;
    if (options->argv && options->argv[0]) {
        TRY(workload_prepare(&session->workload, options->argv, &how));
        TRY(signals_expect_command(&session->signals));
    }
    TRY(target_resolve(&session->target, options->target, &session->workload));
    warnings_add_all(options->warnings, &session->target.omissions);
    return NULL;
}

struct target *session_target(struct session *session)
{
    return &session->target;
}

struct workload *session_workload(struct session *session)
{
    return &session->workload;
}

struct error *session_start(struct session *session, struct engine engine)
{
    session->engine = engine;
    session->turns_done = 0;
    session->is_paused = session->options.control.starts_paused;
    session->has_observed = !session->is_paused;
    if (engine.is_per_cpu)
        cpu_watch_init(&session->cpus, &session->target);
    if (engine.kind->begin)
        TRY(engine.kind->begin(engine.object));
    session->started = monotonic_ns();
    struct error *error = engine.kind->release ? engine.kind->release(engine.object)
                                               : workload_release(&session->workload);
    if (error && session->workload.reaped) {
        error->kind = ERROR_COMMAND;
        error->status = *session->options.status = session->workload.status;
    }
    return error;
}

void session_stop(struct session *session, enum session_end reason)
{
    /* Nobody asked for the command's end: it gets the hang-up, and may work on. */
    if (reason == END_VIEW_CLOSED && terminal_has_hung_up())
        reason = END_FAILURE;
    atomic_compare_exchange_strong(&session->end, &(enum session_end){END_NONE}, reason);
}

void session_fail(struct session *session, int number)
{
    session_stop(session, number == EPIPE ? END_CLOSED_PIPE : END_FAILURE);
}

bool session_take_switch_request(struct session *session)
{
    return atomic_exchange(&session->switch_requested, false);
}

bool session_was_interrupted(const struct session *session)
{
    return session->signals.ending || session->end == END_STOP_COMMAND;
}

void session_release_signals(struct session *session)
{
    signals_deinit(&session->signals);
}

static bool command_runs(struct session *session)
{
    return !workload_reap(&session->workload, false);
}

/* Gives the moment by which to call it again. */
static uint64_t take_signals(struct session *session)
{
    struct signals *signals = &session->signals;
    uint64_t due = signals_take(signals, session->workload.reaped ? 0 : session->workload.pid);
    if (signals->switch_requested)
        session->switch_requested = true;
    signals->switch_requested = false;
    return due;
}

/* A command decides for itself what a signal means, and is measured for as long as it runs. */
static void look_for_end(struct session *session)
{
    const struct signals *signals = &session->signals;
    if (session->workload.pid && !command_runs(session))
        session_stop(session, END_COMMAND_EXITED);
    else if (session->workload.pid ? signals->impatient : signals->ending)
        session_stop(session, END_SIGNAL);
    else if (target_has_ended(&session->target))
        session_stop(session, END_TARGET_EXITED);
}

static uint64_t time_until(uint64_t moment)
{
    return moment - MIN(moment, monotonic_ns());
}

static struct error *set_paused(struct session *session, bool paused)
{
    if (session->end || paused == session->is_paused)
        return NULL;
    session->is_paused = paused;
    session->has_observed = true;
    return session->engine.kind->set_paused(session->engine.object, paused);
}

static uint64_t next_turn(const struct session *session)
{
    const struct control_options *control = &session->options.control;
    return session->turns_done < control->turn_count
               ? session->started + control->turns_ns[session->turns_done]
               : UINT64_MAX;
}

static struct error *obey(struct session *session, enum control_command command)
{
    if (command == CONTROL_ENABLE || command == CONTROL_DISABLE)
        return set_paused(session, command == CONTROL_DISABLE);
    if (command == CONTROL_STOP)
        session_stop(session, END_STOP_COMMAND);
    else if (command == CONTROL_SNAPSHOT && session->options.keeps_usr2)
        session->switch_requested = true;
    else if (command != CONTROL_PING)
        warnings_add(session->options.warnings, "control",
                     "--control: '%s' had no effect; send enable, disable, ping or stop alone, or "
                     "snapshot with --overwrite or --switch-output",
                     session->channel.line);
    return NULL;
}

/* Each is answered, even after the end, since its sender may be the command and wait for that. */
static struct error *take_commands(struct session *session)
{
    enum control_command command;
    for (int i = 0; i < MOST_COMMANDS_A_TICK && (command = control_channel_read(&session->channel));
         i++) {
        struct error *error = obey(session, command);
        control_channel_acknowledge(&session->channel);
        TRY(error);
    }
    return NULL;
}

static struct error *tick_until_end(struct session *session)
{
    const struct session_options *options = &session->options;
    const struct engine engine = session->engine;
    bool is_attached = !session->target.system_wide && !session->target.is_workload;
    uint64_t delay = options->control.turn_count ? options->control.turns_ns[0] : 0;
    uint64_t timeout =
        options->timeout_ns ? session->started + delay + options->timeout_ns : UINT64_MAX;
    for (;;) {
        TRY(take_commands(session));
        uint64_t due = take_signals(session);
        look_for_end(session);
        if (!time_until(timeout))
            session_stop(session, END_TIMEOUT);
        if (session->end)
            return NULL;
        if (!time_until(next_turn(session)))
            TRY(set_paused(session, session->turns_done++ % 2));
        cpu_watch_look(&session->cpus, options->warnings);
        uint64_t wait = time_until(MIN(due, MIN(next_turn(session), timeout)));
        bool gone = false;
        TRY(engine.kind->work(engine.object, session->channel.wake_fd,
                              MIN(wait, is_attached ? TARGET_CHECK : LONGEST_TICK), &gone));
        if (gone)
            session_stop(session,
                         session->workload.reaped ? END_COMMAND_EXITED : END_TARGET_EXITED);
    }
}

struct error *session_run(struct session *session)
{
    struct error *error = tick_until_end(session);
    if (error)
        session_fail(session, error->number);
    if (!session->has_observed)
        warnings_add(session->options.warnings, "paused",
                     "nothing was observed, because the capture ended before %s",
                     session->options.control.turn_count ? "the delay of -D did"
                                                         : "--control sent enable");
    cpu_watch_finish(&session->cpus, session->options.warnings);
    return error_first(error, session->engine.kind->finish(session->engine.object));
}

static size_t serve_dependents(struct session *session, uint64_t timeout_ns)
{
    const struct engine engine = session->engine;
    return engine.kind->serve_dependents ? engine.kind->serve_dependents(engine.object, timeout_ns)
                                         : 0;
}

static void explain_wait(struct session *session, const struct error *error, size_t dependents)
{
    const struct workload *workload = &session->workload;
    AUTO_FREE char *message =
        workload->reaped
            ? xasprintf(
                  "waiting for %zu thread%s that the command left behind, because the calls in -e "
                  "would fail in them without a tracer; Ctrl-C kills them",
                  dependents, plural(dependents))
            : xasprintf("the capture has stopped%s%s; waiting for %s (pid %d) to end",
                        error ? ": " : "", error ? error->message : "", workload->name,
                        workload->pid);
    session->options.notify(session->options.notify_context, message);
}

/* Until the command, and what cannot run without the engine, has ended, or the user will not wait.
 */
static void linger(struct session *session, const struct error *error)
{
    struct signals *signals = &session->signals;
    uint64_t explain_at = monotonic_ns() + SILENT_WAIT;
    int earlier_ending = signals->ending;
    size_t dependents = serve_dependents(session, 0);
    for (bool runs; (runs = command_runs(session)) || dependents;) {
        if (!runs)
            signals->ending = 0;
        error_discard(take_commands(session));
        uint64_t due = take_signals(session);
        earlier_ending = signals->ending ?: earlier_ending;
        if (due == UINT64_MAX && (signals->impatient || (!runs && signals->ending)))
            break;
        if (!time_until(explain_at)) {
            explain_wait(session, error, dependents);
            explain_at = UINT64_MAX;
        }
        uint64_t wait = MIN(time_until(MIN(due, explain_at)), LONGEST_TICK);
        if (dependents)
            dependents = serve_dependents(session, MIN(wait, TARGET_CHECK));
        else if (command_runs(session))
            engine_sleep(session->channel.wake_fd, wait);
    }
    signals->ending = earlier_ending;
}

struct error *session_wait(struct session *session, struct error *error)
{
    struct workload *workload = &session->workload;
    struct warnings *warnings = session->options.warnings;
    if (error)
        session_fail(session, error->number);
    bool ends_command = session->end >= END_CLOSED_PIPE && command_runs(session);
    if (ends_command)
        kill(workload->pid, SIGTERM);
    linger(session, error);
    if (ends_command && reasons[session->end])
        warnings_add(warnings, "ended", "%s, so %s was %s SIGTERM", reasons[session->end],
                     workload->name, command_runs(session) ? "sent" : "ended with");
    if (command_runs(session)) {
        warnings_add(warnings, "still_running",
                     "%s (pid %d) still runs, and the result ends here; 'kill %d' ends it",
                     workload->name, workload->pid, workload->pid);
        *session->options.status = 128 + SIGINT;
    } else if (!ends_command || workload->status != 128 + SIGTERM) {
        *session->options.status = workload->status;
    }
    return error;
}
