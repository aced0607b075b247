/* A parcel is the query of one request to /ingest, and its body: a pprof profile that is within
 * Pyroscope's default limits. */
#include <ctype.h>
#include <limits.h>

#include "base/escape.h"
#include "base/parallel.h"
#include "base/parse.h"
#include "export/gzip.h"
#include "export/pprof_code.h"
#include "export/push/store.h"

#define MOST_SAMPLES 16000
#define DEEPEST_STACK 1000
/* Half of the limit of 4 MiB, which leaves room for the sample that crosses this size. */
#define FULL_PROFILE ((size_t)2 << 20)
#define LONGEST_NAME 1700
#define USUAL_AGE_LIMIT (3600 * NS_PER_SECOND)

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define TENANT "tenant="

enum {
    PIECE_QUERY,
    PIECE_BODY,
};

struct packer {
    struct pprof pprof;
    u64_table locations, mappings; /* their ids, by the address of the frame or object */
    struct output sample, text;
};

static void packer_deinit(struct packer *packer)
{
    pprof_deinit(&packer->pprof);
    table_deinit(&packer->locations);
    table_deinit(&packer->mappings);
    output_deinit(&packer->sample);
    output_deinit(&packer->text);
}

static struct error *check(const struct store_address *address, const char *service)
{
    if (service && service[strspn(service, NAME_CHARACTERS "/")])
        return error_usage("Pyroscope cannot take the service '%s'; use letters, digits and _.-/",
                           service);
    vector_for_each (parameter, &address->parameters) {
        const char *tenant = after_prefix(*parameter, TENANT);
        if (!tenant || !*tenant || tenant[strspn(tenant, NAME_CHARACTERS)] ||
            address->parameters.count > 1)
            return error_usage("a Pyroscope address takes one parameter, ?tenant=NAME, with "
                               "letters, digits and _.- in the name");
    }
    return NULL;
}

/* As valid text, cut between two characters. */
static uint32_t add_string(struct packer *packer, const char *text, size_t longest)
{
    struct output *escaped = &packer->text;
    escaped->size = 0;
    escape_text(escaped, text);
    if (longest < escaped->size)
        escaped->size = utf8_cut(escaped->data, longest);
    return pprof_string(&packer->pprof, output_as_string(escaped));
}

static uint64_t mapping_id(struct packer *packer, const char *object)
{
    struct u64_entry *known = u64_table_get(&packer->mappings, (uintptr_t)object);
    if (known->value)
        return known->value;
    struct pprof *pprof = &packer->pprof;
    known->value = packer->mappings.count;
    protobuf_number(&pprof->message, MAPPING_ID, known->value);
    protobuf_number(&pprof->message, MAPPING_FILE, add_string(packer, object, NAME_MAX));
    protobuf_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
    protobuf_nest(&pprof->profile, PROFILE_MAPPING, &pprof->message);
    return known->value;
}

/* A frame is a location, and a function with the same id. */
static uint64_t location_id(struct packer *packer, const struct pushed_frame *frame)
{
    struct u64_entry *known = u64_table_get(&packer->locations, (uintptr_t)frame);
    if (known->value)
        return known->value;
    struct pprof *pprof = &packer->pprof;
    uint64_t id = known->value = packer->locations.count;
    uint64_t mapping = mapping_id(packer, frame->object);
    protobuf_number(&pprof->message, FUNCTION_ID, id);
    protobuf_number(&pprof->message, FUNCTION_NAME,
                    add_string(packer, frame->function, LONGEST_NAME));
    protobuf_nest(&pprof->profile, PROFILE_FUNCTION, &pprof->message);
    protobuf_number(&pprof->message, LOCATION_ID, id);
    protobuf_number(&pprof->message, LOCATION_MAPPING, mapping);
    protobuf_number(&pprof->detail, LINE_FUNCTION, id);
    protobuf_nest(&pprof->message, LOCATION_LINE, &pprof->detail);
    protobuf_nest(&pprof->profile, PROFILE_LOCATION, &pprof->message);
    return id;
}

/* The name of a series has no way to escape its punctuation. Other values go on each sample. */
static bool fits_in_name(const char *value)
{
    return *value && !value[strspn(value, NAME_CHARACTERS "/:@+")];
}

static void add_label(struct packer *packer, const char *label, const char *value)
{
    if (!*value)
        return;
    struct output *detail = &packer->pprof.detail;
    protobuf_number(detail, LABEL_KEY, add_string(packer, label, strcspn(label, "=")));
    protobuf_number(detail, LABEL_STRING, add_string(packer, value, LONGEST_LABEL_VALUE));
    protobuf_nest(&packer->sample, SAMPLE_LABEL, detail);
}

static void add_sample(struct packer *packer, const struct pushed_profile *profile,
                       const struct pushed_row *row)
{
    static const struct pushed_frame cut = {.function = "[truncated]", .object = "[truncated]"};
    AUTO_OUTPUT struct output numbers = OUTPUT_MEMORY;
    for (size_t i = 0; i < MIN(row->depth, DEEPEST_STACK); i++) {
        bool is_cut = i + 1 == DEEPEST_STACK && row->depth > DEEPEST_STACK;
        output_varint(&numbers, location_id(packer, is_cut ? &cut : row->frames[i]));
    }
    protobuf_nest(&packer->sample, SAMPLE_LOCATIONS, &numbers);
    output_varint(&numbers, row->count);
    output_varint(&numbers, row->weight);
    protobuf_nest(&packer->sample, SAMPLE_VALUES, &numbers);
    for (size_t i = 0; i < OWN_LABEL_COUNT; i++) {
        if (i != OWN_HOST || !fits_in_name(row->own[i]))
            add_label(packer, own_label_keys[i], row->own[i]);
    }
    vector_for_each (label, profile->labels) {
        if (!fits_in_name(label_value(*label)))
            add_label(packer, *label, label_value(*label));
    }
    protobuf_nest(&packer->pprof.profile, PROFILE_SAMPLE, &packer->sample);
}

/* Pyroscope files a profile by this word, and joins it to others with colons. */
static char *type_of(const struct pushed_row *row)
{
    if (after_prefix(row->event, WALL_EVENT_NAME))
        return xstrdup("wall");
    if (row->weighs_time && strstr(row->event, "-clock"))
        return xstrdup("cpu");
    char *type = xstrndup(row->event, NAME_MAX);
    for (char *at = type; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    return type;
}

static void describe(struct pprof *pprof, const struct pushed_profile *profile, size_t part)
{
    const struct pushed_row *first = profile->rows;
    AUTO_FREE char *type = type_of(first);
    const char *unit = first->weighs_time ? "nanoseconds" : "count";
    pprof_write_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    pprof_write_type(pprof, PROFILE_SAMPLE_TYPE, type, unit);
    pprof_write_type(pprof, PROFILE_PERIOD_TYPE, type, unit);
    protobuf_number(&pprof->profile, PROFILE_PERIOD, first->weight / MAX(first->count, 1));
    /* Two profiles of one series and one instant would be taken for copies. */
    protobuf_number(&pprof->profile, PROFILE_TIME, profile->time.from + part * NS_PER_MS);
    protobuf_number(&pprof->profile, PROFILE_DURATION, profile->time.until - profile->time.from);
}

static void write_query(struct output *query, const struct pushed_profile *profile)
{
    CLEANUP(string_list_deinit) string_list labels = {0};
    if (fits_in_name(profile->rows->own[OWN_HOST]))
        vector_push(&labels, xasprintf("host=%s", profile->rows->own[OWN_HOST]));
    vector_for_each (label, profile->labels) {
        if (fits_in_name(label_value(*label)))
            string_list_add(&labels, *label);
    }
    AUTO_FREE char *joined = string_list_join(&labels, ",");
    AUTO_FREE char *name = xasprintf("%s{%s}", profile->service, joined);
    output_string(query, "name=");
    url_encode(query, name);
    output_printf(query, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof",
                  profile->time.from / NS_PER_SECOND, profile->time.until / NS_PER_SECOND + 1);
}

static size_t pack(const struct pushed_profile *profile, size_t part, struct parcel *parcel)
{
    CLEANUP(packer_deinit) struct packer packer = {.sample = OUTPUT_MEMORY, .text = OUTPUT_MEMORY};
    pprof_init(&packer.pprof);
    describe(&packer.pprof, profile, part);
    size_t count = 0;
    while (count < MIN(profile->row_count, MOST_SAMPLES) &&
           packer.pprof.profile.size < FULL_PROFILE)
        add_sample(&packer, profile, &profile->rows[count++]);
    write_query(&parcel->pieces[PIECE_QUERY], profile);
    output_gzip(&parcel->pieces[PIECE_BODY], output_contents(&packer.pprof.profile));
    return count;
}

static struct error *ask(const struct profile_store *store, const char *endpoint, struct bytes body,
                         struct http_outcome *outcome)
{
    const struct store_address *address = &store->address;
    AUTO_FREE char *url =
        xasprintf("%s/%s%s%s", address->origin, address->path, *address->path ? "/" : "", endpoint);
    AUTO_FREE char *tenant =
        address->parameters.count
            ? xasprintf("X-Scope-OrgID: %s", label_value(address->parameters.items[0]))
            : NULL;
    return http_perform(store->http,
                        &(struct http_request){.url = url,
                                               .body = body,
                                               .headers = {tenant},
                                               .patience = STORE_PATIENCE,
                                               .is_unrepeatable = true},
                        outcome);
}

/* A profile that gets no answer cannot be sent again, so check first that the server answers. A
 * gateway may not forward this path, so any status will do, except 504: its server is silent. */
static struct error *greet(const struct profile_store *store)
{
    struct http_outcome outcome;
    struct error *error = ask(store, "ready", (struct bytes){0}, &outcome);
    if (!outcome.status || outcome.status == 504)
        return error;
    error_destroy(error);
    return NULL;
}

static enum delivery_verdict verdict_of_failure(struct http_outcome outcome)
{
    if (outcome.status == 400 || outcome.status == 413 || outcome.status == 422)
        return DELIVERY_REFUSED;
    bool is_silent = outcome.status < 200 || outcome.status == 504;
    return outcome.was_sent && is_silent ? DELIVERY_UNCONFIRMED : DELIVERY_DEFERRED;
}

static struct error *send_parcel(const struct profile_store *store, const struct parcel *parcel,
                                 enum delivery_verdict *verdict)
{
    const struct output *query = &parcel->pieces[PIECE_QUERY];
    AUTO_FREE char *endpoint = xasprintf("ingest?%.*s", (int)query->size, query->data);
    struct http_outcome outcome;
    struct error *error =
        ask(store, endpoint, output_contents(&parcel->pieces[PIECE_BODY]), &outcome);
    *verdict = error ? verdict_of_failure(outcome) : DELIVERY_STORED;
    if (*verdict == DELIVERY_REFUSED && parcel->time + USUAL_AGE_LIMIT < clock_ns(CLOCK_REALTIME))
        return error_advise(error, "by default Pyroscope takes nothing older than an hour, and "
                                   "'--at now' gives a recording the present time");
    return error;
}

const struct store_kind pyroscope_store = {
    .name = "pyroscope", .check = check, .pack = pack, .greet = greet, .send = send_parcel};
