#include "analysis/narrow/narrowing.h"

#include <sys/stat.h>

#include "analysis/narrow/critical_path.h"
#include "analysis/narrow/span_times.h"

bool narrowing_is_empty(const struct narrowing *narrowing)
{
    return !narrowing->during && !narrowing->least_duration && !narrowing->critical_path;
}

struct error *read_beforehand(const struct catalog *catalog, const char *path, bool force,
                              const char *what, recording_user *use, void *context)
{
    struct stat status;
    if (!strcmp(path, "-") ||
        (!stat(path, &status) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return error_usage(
            "%s reads the recording twice, which a pipe does not allow; save it to a file", what);
    CLEANUP(warnings_deinit) struct warnings unheard = {0};
    CLEANUP(catalog_destroyp) struct catalog *own = NULL;
    TRY(catalog_create(&catalog->image_options, &unheard, &own));
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    TRY(recording_open(own, path, force, &recording));
    return use(context, recording);
}

static struct error *keep_spans(const struct narrowing *narrowing, struct recording *recording,
                                const char *path)
{
    CLEANUP(span_times_deinit) struct span_times found = {.name = narrowing->during};
    TRY(read_beforehand(recording->catalog, path, narrowing->force, "--during", span_times_find,
                        &found));
    uint64_t longest = 0;
    vector_for_each (span, &found.spans) {
        longest = MAX(longest, span->duration);
        if (span->duration >= narrowing->least_duration)
            thread_times_add(&recording->kept, span->tid, span->time);
    }
    if (longest >= narrowing->least_duration)
        return NULL;
    return error_create("no call in %s took that long; give --duration at most %.3f",
                        recording->name, (double)(longest - longest % 1000) / NS_PER_MS);
}

struct error *narrowing_apply(const void *untyped, struct recording *recording, const char *path)
{
    const struct narrowing *narrowing = untyped;
    if (narrowing_is_empty(narrowing))
        return NULL;
    if (narrowing->critical_path && (narrowing->during || narrowing->least_duration))
        return error_usage(
            "--critical-path does not go with --during or --duration; give one of them");
    if (narrowing->of_spans && !narrowing->during && !narrowing->critical_path) {
        recording->shortest_span = narrowing->least_duration;
        return NULL;
    }
    TRY(narrowing->critical_path
            ? read_beforehand(recording->catalog, path, narrowing->force, "--critical-path",
                              critical_path_find, &recording->kept)
            : keep_spans(narrowing, recording, path));
    thread_times_settle(&recording->kept);
    recording->is_narrowed = true;
    return NULL;
}
