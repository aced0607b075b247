#include "export/push/courier.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/parallel.h"

#define FIRST_PAUSE NS_PER_SECOND
#define LONGEST_PAUSE (30 * NS_PER_SECOND)
#define TIME_TO_FINISH (10 * NS_PER_SECOND)
/* No parcel starts out this close to the end, since one that is cut off may be lost. */
#define TIME_FOR_ONE (2 * NS_PER_SECOND)
#define ATTEMPTS_WITHOUT_THREAD 3
/* Trouble of one kind is told at once, and then no more often than this. */
#define REMINDER_INTERVAL (300 * NS_PER_SECOND)

struct courier {
    const struct profile_store *store;
    struct parcel_spool spool;
    void (*notify)(const char *message);

    /* These belong to whichever thread delivers. */
    struct error *failure; /* of the latest round */
    unsigned failures;     /* rounds in a row */
    bool is_greeted, has_answered;
    uint64_t outage_reminder;

    pthread_t thread;
    bool has_thread;
    _Atomic uint64_t deadline;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool has_news, is_ending;
    struct parcel_count totals[FATE_COUNT];
    uint64_t reminders[FATE_COUNT];
};

char *fate_describe(enum fate fate, struct parcel_count count)
{
    static const char *const phrases[FATE_COUNT] = {
        [FATE_STORED] = "stored",
        [FATE_WAITING] = "still in the spool",
        [FATE_EVICTED] = "dropped from the full spool",
        [FATE_UNWRITTEN] = "dropped before the spool",
        [FATE_DAMAGED] = "dropped as damaged",
        [FATE_REFUSED] = "refused by the store",
        [FATE_UNCONFIRMED] = "sent but not confirmed",
    };
    return xasprintf("%" PRIu64 " sample%s in %" PRIu64 " profile%s %s", count.samples,
                     plural(count.samples), count.parcels, plural(count.parcels), phrases[fate]);
}

static bool is_time_to_remind(uint64_t *due)
{
    uint64_t now = monotonic_ns();
    bool is_due = now >= *due;
    *due = is_due ? now + REMINDER_INTERVAL : *due;
    return is_due;
}

/* `cause` is NULL if nothing is wrong. */
static void settle(struct courier *courier, enum fate fate, struct parcel_count count,
                   const char *cause)
{
    pthread_mutex_lock(&courier->lock);
    parcel_count_add(&courier->totals[fate], count);
    struct parcel_count total = courier->totals[fate];
    bool tells = cause && is_time_to_remind(&courier->reminders[fate]);
    pthread_mutex_unlock(&courier->lock);
    if (!tells)
        return;
    AUTO_FREE char *description = fate_describe(fate, total);
    AUTO_FREE char *message = xasprintf("so far %s: %s", description, cause);
    courier->notify(message);
}

static struct error *conclude(struct courier *courier, struct parcel_claim *claim, enum fate fate,
                              const char *cause)
{
    settle(courier, fate, (struct parcel_count){1, claim->parcel.samples}, cause);
    return parcel_claim_remove(claim);
}

static struct error *deliver(struct courier *courier, struct parcel_claim *claim)
{
    const struct store_kind *kind = courier->store->kind;
    if (claim->is_damaged)
        return conclude(courier, claim, FATE_DAMAGED, claim->path);
    if (claim->is_in_doubt)
        return conclude(courier, claim, FATE_UNCONFIRMED,
                        "an earlier push ended while it sent, and a second copy would count");
    if (monotonic_ns() + TIME_FOR_ONE > courier->deadline)
        return error_create("it is too slow to take the rest in time");
    if (!kind->ignores_repeats)
        TRY(parcel_claim_mark(claim, true));
    enum delivery_verdict verdict;
    CLEANUP(error_destroyp)
    struct error *error = kind->send(courier->store, &claim->parcel, &verdict);
    if (!error) {
        courier->failures = 0;
        return conclude(courier, claim, FATE_STORED, NULL);
    }
    if (verdict == DELIVERY_REFUSED)
        return conclude(courier, claim, FATE_REFUSED, error->message);
    if (verdict == DELIVERY_UNCONFIRMED)
        TRY(conclude(courier, claim, FATE_UNCONFIRMED,
                     "no answer came, and a second copy would count"));
    else if (!kind->ignores_repeats)
        TRY(parcel_claim_mark(claim, false));
    return TAKE(error);
}

static struct error *deliver_all(struct courier *courier)
{
    courier->has_answered = courier->is_greeted;
    if (!courier->is_greeted)
        TRY(courier->store->kind->greet(courier->store));
    courier->is_greeted = courier->has_answered = true;
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(parcel_spool_list(&courier->spool, &names));
    /* So that one parcel that always fails does not hold up all that is newer. */
    bool newest_first = courier->failures > ATTEMPTS_WITHOUT_THREAD && courier->failures % 4 == 0;
    for (size_t i = 0; i < names.count; i++) {
        CLEANUP(parcel_claim_deinit) struct parcel_claim claim;
        if (parcel_claim(&claim, &courier->spool,
                         names.items[newest_first ? names.count - 1 - i : i]))
            TRY(deliver(courier, &claim));
    }
    return NULL;
}

static void make_round(struct courier *courier)
{
    error_destroy(courier->failure);
    courier->failure = deliver_all(courier);
    courier->failures = courier->failure ? courier->failures + 1 : 0;
    courier->is_greeted &= !courier->failure;
}

/* Doubles with each failure. Up to half is taken off at random, so that hosts do not retry at once.
 */
static uint64_t pause_after(unsigned failures)
{
    uint64_t full = MIN(FIRST_PAUSE << MIN(failures - 1, 16), LONGEST_PAUSE);
    return full - hash_u64(monotonic_ns()) % (full / 2);
}

static void tell_of_outage(struct courier *courier)
{
    const char *name = courier->store->address.name;
    AUTO_FREE char *message = NULL;
    if (courier->failure && is_time_to_remind(&courier->outage_reminder))
        message = xasprintf("profiles wait in %s, because %s takes none: %s", courier->spool.folder,
                            name, courier->failure->message);
    if (!courier->failure && courier->outage_reminder) {
        message = xasprintf("%s takes profiles again", name);
        courier->outage_reminder = 0;
    }
    if (message)
        courier->notify(message);
}

/* False at the end. */
static bool wait_for_work(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    if (courier->failure) {
        struct timespec due = timespec_of(monotonic_ns() + pause_after(courier->failures));
        while (!courier->is_ending &&
               !pthread_cond_clockwait(&courier->changed, &courier->lock, CLOCK_MONOTONIC, &due))
            continue;
    }
    while (!courier->failure && !courier->has_news && !courier->is_ending)
        pthread_cond_wait(&courier->changed, &courier->lock);
    courier->has_news = false;
    bool goes_on = !courier->is_ending;
    pthread_mutex_unlock(&courier->lock);
    return goes_on;
}

static void *work(void *context)
{
    struct courier *courier = context;
    do {
        make_round(courier);
        tell_of_outage(courier);
    } while (wait_for_work(courier));
    return NULL;
}

/* A store that is there but busy gets a few attempts. */
static void deliver_now(struct courier *courier)
{
    courier->failures = 0;
    for (make_round(courier); courier->failure; make_round(courier)) {
        uint64_t pause = pause_after(courier->failures);
        if (!courier->has_answered || courier->failures == ATTEMPTS_WITHOUT_THREAD ||
            monotonic_ns() + pause + TIME_FOR_ONE > courier->deadline)
            return;
        usleep((useconds_t)(pause / 1000));
    }
}

static void wake_thread(struct courier *courier, bool *reason)
{
    pthread_mutex_lock(&courier->lock);
    *reason = true;
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
}

void courier_post(struct courier *courier, const struct parcel *parcel)
{
    struct parcel_count evicted = {0};
    CLEANUP(error_destroyp)
    struct error *error = parcel_spool_add(&courier->spool, parcel, &evicted);
    if (evicted.parcels)
        settle(courier, FATE_EVICTED, evicted, "raise --spool-size to last through longer outages");
    if (error)
        settle(courier, FATE_UNWRITTEN, (struct parcel_count){1, parcel->samples}, error->message);
    if (courier->has_thread)
        wake_thread(courier, &courier->has_news);
    else if (!courier->failure)
        deliver_now(courier);
}

struct error *courier_start(struct courier *courier)
{
    courier->has_thread = courier->has_thread || thread_start(&courier->thread, work, courier);
    return courier->has_thread
               ? NULL
               : error_create("cannot start a thread; raise 'ulimit -u' or 'ulimit -v'");
}

static void end_thread(struct courier *courier, uint64_t deadline)
{
    courier->deadline = deadline;
    http_set_deadline(courier->store->http, deadline);
    wake_thread(courier, &courier->is_ending);
    pthread_join(courier->thread, NULL);
    courier->has_thread = false;
}

struct error *courier_finish(struct courier *courier, struct parcel_count totals[FATE_COUNT])
{
    bool had_thread = courier->has_thread;
    if (had_thread)
        end_thread(courier, monotonic_ns() + TIME_TO_FINISH);
    if (had_thread || !courier->failure)
        deliver_now(courier);
    memcpy(totals, courier->totals, sizeof courier->totals);
    if (!courier->failure)
        return NULL;
    CLEANUP(string_list_deinit) string_list names = {0};
    error_discard(parcel_spool_list(&courier->spool, &names));
    vector_for_each (name, &names)
        parcel_count_add(&totals[FATE_WAITING], (struct parcel_count){1, parcel_samples(*name)});
    return error_wrap(TAKE(courier->failure), "%s", courier->store->address.name);
}

struct error *courier_create(const struct profile_store *store,
                             const struct courier_options *options, struct courier **courier)
{
    CLEANUP(courier_destroyp) struct courier *made = NEW(struct courier);
    made->store = store;
    made->deadline = UINT64_MAX;
    made->notify = options->notify;
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->changed, NULL);
    AUTO_FREE char *parameters = string_list_join(&store->address.parameters, "&");
    AUTO_FREE char *identity = xasprintf("%s?%s", store->address.name, parameters);
    TRY(parcel_spool_open(&made->spool, options->spool, identity, options->spool_size));
    *courier = TAKE(made);
    return NULL;
}

void courier_destroy(struct courier *courier)
{
    if (courier->has_thread)
        end_thread(courier, 0);
    error_destroy(courier->failure);
    parcel_spool_deinit(&courier->spool);
    pthread_cond_destroy(&courier->changed);
    pthread_mutex_destroy(&courier->lock);
    free(courier);
}
