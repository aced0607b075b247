#include "session/live_session.h"

#include "image/mapped_file.h"

struct error *session_open(struct session *session, struct recorder *recorder,
                           const struct image_options *images, struct warnings *warnings)
{
    *session = (struct session){.recorder = recorder};
    mapped_files_survive_truncation();
    struct image_options options = images ? *images : (struct image_options){0};
    options.open_binary = binaries_open;
    options.open_binary_context = &recorder->binaries;
    TRY(catalog_create(&options, warnings, &session->catalog));
    TRY(live_capture_create(recorder, &session->capture));
    return recording_open_live(session->catalog, live_capture_source(session->capture),
                               &session->recording);
}

struct error *session_close(struct session *session)
{
    return session->capture ? live_capture_close(TAKE(session->capture)) : NULL;
}

void session_deinit(struct session *session)
{
    error_discard(session_close(session));
    if (session->recording)
        recording_destroy(TAKE(session->recording));
    if (session->catalog)
        catalog_destroy(TAKE(session->catalog));
}
