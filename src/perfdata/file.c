#include "perfdata/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "perfdata/pipe.h"

#define LARGEST_SECTION ((uint64_t)256 << 20)
#define LARGEST_ATTR 4096
#define MOST_STREAMS 32768
#define HEADER_WITHOUT_FEATURES offsetof(struct file_header, features)
#define SEAL_SEARCH ((size_t)128 << 10)

/* NULL if the section is not all in the file. */
static uint8_t *read_section(const struct stream *stream, struct file_section section)
{
    if (section.size > LARGEST_SECTION || section.offset > stream->file_size ||
        section.size > stream->file_size - section.offset)
        return NULL;
    if (!stream->seekable)
        return xmemdup(stream->head + section.offset, section.size);
    AUTO_FREE uint8_t *data = xmalloc(section.size);
    bool whole =
        pread_fully(stream->fd, data, section.size, section.offset) == (ssize_t)section.size;
    return whole ? TAKE(data) : NULL;
}

static struct file_section take_section(struct cursor *cursor)
{
    struct file_section section;
    section.offset = cursor_u64(cursor);
    section.size = cursor_u64(cursor);
    return section;
}

static bool has_feature(const struct file_header *header, unsigned feature)
{
    return header->features[feature / 64] >> (feature % 64) & 1;
}

static void parse_header(struct file_header *header, struct cursor cursor)
{
    header->magic = cursor_u64(&cursor);
    header->size = cursor_u64(&cursor);
    header->attr_size = cursor_u64(&cursor);
    header->attrs = take_section(&cursor);
    header->data = take_section(&cursor);
    header->event_types = take_section(&cursor);
    if (header->size <= HEADER_WITHOUT_FEATURES)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
        header->features[i] = cursor_u64(&cursor);
    /* A 32-bit big-endian writer has the halves of each word the other way round. */
    if (cursor.swap && !(uint32_t)header->features[0])
        header->features[0] = header->features[0] >> 32;
}

static struct error *read_events(const struct perf_file *file, struct recording_info *info)
{
    const struct file_header *header = &file->header;
    const struct stream *stream = &file->streams.items[0];
    const size_t ids_field = sizeof(struct file_section);
    AUTO_FREE uint8_t *attrs = read_section(stream, header->attrs);
    if (!attrs || header->attr_size < PERF_ATTR_SIZE_VER0 + ids_field ||
        header->attr_size > LARGEST_ATTR || header->attrs.size % header->attr_size)
        return error_create("its list of events is damaged or cut off, so its records cannot be "
                            "read; copy or record it again");
    uint64_t id_bytes = 0;
    struct cursor cursor = cursor_make(attrs, header->attrs.size, stream->swap);
    while (cursor_left(&cursor)) {
        struct bytes attr = {cursor_take(&cursor, header->attr_size - ids_field),
                             header->attr_size - ids_field};
        struct file_section section = take_section(&cursor);
        AUTO_FREE uint8_t *ids = read_section(stream, section);
        if (!ids || (id_bytes += section.size) > stream->file_size)
            return error_create("the ids of its events are damaged; copy or record it again");
        TRY(recording_info_add_event(info, attr, cursor_make(ids, section.size, stream->swap)));
    }
    return NULL;
}

static void read_features(const struct perf_file *file, struct recording_info *info,
                          struct warnings *warnings)
{
    const struct stream *stream = &file->streams.items[0];
    struct file_section place = {file->header.data.offset + file->header.data.size,
                                 sizeof(struct file_section)};
    unsigned missing = 0;
    for (unsigned feature = 0; feature < FEATURE_BITS; feature++) {
        if (!has_feature(&file->header, feature))
            continue;
        AUTO_FREE uint8_t *entry = read_section(stream, place);
        place.offset += place.size;
        struct cursor cursor = cursor_make(entry, entry ? place.size : 0, stream->swap);
        struct file_section section = take_section(&cursor);
        AUTO_FREE uint8_t *contents = entry ? read_section(stream, section) : NULL;
        missing += !contents;
        if (!contents)
            continue;
        CLEANUP(error_destroyp)
        struct error *error = recording_info_add_feature(
            info, feature, cursor_make(contents, section.size, stream->swap));
        if (error)
            warnings_add_damage(warnings, "damaged", "%s: %s", file->name, error->message);
    }
    if (missing)
        warnings_add_damage(warnings, "truncated",
                            "%s: %u of the sections after its data are cut off or damaged, so "
                            "event names, tracepoint formats and build ids may be missing",
                            file->name, missing);
}

/* The records run on into damage, which is where they stop making sense. */
static void read_pipe_prefix(const struct stream *stream, struct recording_info *info)
{
    struct file_section section = {PIPE_HEADER_SIZE, stream->start - PIPE_HEADER_SIZE};
    AUTO_FREE uint8_t *records = read_section(stream, section);
    if (records)
        error_discard(recording_info_add_records(info, (struct bytes){records, section.size}));
}

struct error *perf_file_read_sections(struct perf_file *file, struct recording_info *info,
                                      struct warnings *warnings)
{
    if (file->is_pipe_format) {
        read_pipe_prefix(&file->streams.items[0], info);
        return NULL;
    }
    TRY(read_events(file, info));
    if (file->header.data.size)
        read_features(file, info, warnings);
    info->compressed |= has_feature(&file->header, FEATURE_COMPRESSED);
    return NULL;
}

/* Looks for stint's seals in part of the file, and starts the stream at the first. */
static bool find_seals(struct stream *stream, uint64_t from, size_t span)
{
    if (from >= stream->file_size)
        return false;
    struct file_section section = {from, MIN(stream->file_size - from, span + SEAL_LARGEST_BLOCK)};
    AUTO_FREE uint8_t *data = read_section(stream, section);
    uint64_t position;
    if (!data || !seal_search((struct bytes){data, section.size}, from, &position))
        return false;
    stream->sealed = true;
    stream->swap = false;
    stream->start = position;
    return true;
}

static struct error *add_stream(struct perf_file *file, const char *path, bool force)
{
    bool is_stdin = !strcmp(path, "-");
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0) {
        int cause = errno;
        return error_advise(error_system(cause, "cannot open %s", is_stdin ? file->name : path),
                            "%s",
                            cause == EACCES ? "recordings are private, so read it as its owner"
                                            : "make one with 'stint record', or name another");
    }
    vector_push(&file->streams, (struct stream){.fd = fd, .end = UINT64_MAX});
    if (fstat(fd, &status))
        return error_system(errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return isatty(fd) ? error_usage("%s is a terminal; pipe a recording in", file->name) : NULL;
    if (!force && !is_stdin && status.st_uid != 0 && status.st_uid != geteuid())
        return error_create("%s belongs to neither you nor root; use -f to read it anyway", path);
    struct stream *stream = vector_last(&file->streams);
    stream->seekable = true;
    stream->end = stream->file_size = (uint64_t)status.st_size;
    stream->view = view_open(fd, stream->file_size);
    file->modified = status.st_mtime;
    return NULL;
}

static void place_data(struct perf_file *file, bool in_folder, struct warnings *warnings)
{
    struct stream *stream = &file->streams.items[0];
    struct file_section data = file->header.data;
    stream->start = MIN(data.offset, stream->file_size);
    if (!data.size && !in_folder)
        warnings_add_damage(warnings, "unfinished",
                            "%s is unfinished: its recorder was killed or still runs, so the last "
                            "samples and its build ids may be missing",
                            file->name);
    else if (data.size > stream->file_size - stream->start)
        warnings_add_damage(warnings, "truncated",
                            "%s is truncated: %" PRIu64 " of its %" PRIu64
                            " bytes of records are there; copy it again",
                            file->name, stream->file_size - stream->start, data.size);
    else
        stream->end = stream->start + data.size;
}

static struct error *open_first_stream(struct perf_file *file, bool in_folder,
                                       struct recording_info *info, struct warnings *warnings)
{
    struct stream *stream = &file->streams.items[0];
    uint8_t head[sizeof(struct file_header)] = {0};
    if (!stream->seekable)
        TRY(pipe_read_ahead(stream));
    size_t size = MIN(stream->file_size, sizeof head);
    if (!size)
        return error_create("it is empty; make a recording with 'stint record'");
    AUTO_FREE uint8_t *start = read_section(stream, (struct file_section){0, size});
    if (!start)
        return error_system(errno, "cannot read it");
    memcpy(head, start, size);
    bool known = header_has_magic(head, &stream->swap);
    file->is_pipe_format = known && load_u64(head + 8, stream->swap) == PIPE_HEADER_SIZE;
    if (file->is_pipe_format)
        stream->start = PIPE_HEADER_SIZE;
    else if (known)
        parse_header(&file->header, cursor_make(head, sizeof head, stream->swap));

    bool plausible = file->is_pipe_format || (known && size >= HEADER_WITHOUT_FEATURES &&
                                              file->header.size >= HEADER_WITHOUT_FEATURES &&
                                              file->header.data.offset >= file->header.size &&
                                              file->header.data.offset <= stream->file_size);
    file->lacks_header = !plausible;
    bool is_near = plausible && stream->seekable;
    if (!find_seals(stream, 0, is_near ? SEAL_SEARCH : SEAL_SEARCH_WITHOUT_HEADER))
        find_seals(stream, file->header.data.offset, SEAL_SEARCH);
    info->events.swap = stream->swap;
    if (stream->sealed || file->is_pipe_format)
        return NULL;
    if (!known)
        return error_create(
            "it is not a perf.data recording, a pprof profile, the text of 'perf script' or "
            "folded stacks; give one of those, with text as UTF-8");
    if (!plausible)
        return error_create("its header is damaged or cut off; copy or record it again");
    place_data(file, in_folder, warnings);
    return perf_file_read_sections(file, info, warnings);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISDIR(status.st_mode);
}

static struct error *add_thread_streams(struct perf_file *file, const char *folder, bool force)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(file_list_folder(folder, &names));
    vector_for_each (name, &names) {
        uint64_t number;
        const char *suffix = after_prefix(*name, "data.");
        if (!suffix || !parse_unsigned(suffix, &number))
            continue;
        if (file->streams.count == MOST_STREAMS)
            return error_create("%s has more streams than the limit of %d", folder, MOST_STREAMS);
        AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
        TRY(add_stream(file, path, force));
        vector_last(&file->streams)->swap = file->streams.items[0].swap;
    }
    return NULL;
}

struct error *perf_file_open(struct perf_file *file, const char *path, bool force)
{
    *file = (struct perf_file){.name = xstrdup(strcmp(path, "-") ? path : "standard input")};
    AUTO_FREE char *first = xasprintf("%s%s", path, is_folder(path) ? "/data" : "");
    return add_stream(file, first, force);
}

struct error *perf_file_read_header(struct perf_file *file, const char *path, bool force,
                                    struct recording_info *info, struct warnings *warnings)
{
    bool in_folder = is_folder(path);
    TRY(open_first_stream(file, in_folder, info, warnings));
    return in_folder ? add_thread_streams(file, path, force) : NULL;
}

/* `from` is where the damage may start, if the checksum differs. */
static void check_section(const struct perf_file *file, uint64_t from, struct file_section section,
                          uint64_t checksum, struct warnings *warnings)
{
    const struct stream *stream = &file->streams.items[0];
    AUTO_FREE uint8_t *data = read_section(stream, section);
    if (data ? hash_bytes(data, section.size) != checksum : stream->seekable)
        warnings_add_damage(warnings, data ? "damaged" : "truncated",
                            "%s: bytes %" PRIu64 " to %" PRIu64 " are %s; they hold no samples, "
                            "but perf needs them",
                            file->name, from, section.offset + section.size,
                            data ? "damaged" : "cut off");
}

void perf_file_check_prefix(const struct perf_file *file, uint64_t checksum,
                            struct warnings *warnings)
{
    uint64_t end = file->streams.items[0].start;
    uint64_t start = MIN(file->is_pipe_format ? 0 : sizeof(struct file_header), end);
    check_section(file, file->lacks_header ? 0 : start, (struct file_section){start, end - start},
                  checksum, warnings);
}

void perf_file_check_ending(const struct perf_file *file, const struct ending *ending,
                            uint64_t data_end, struct warnings *warnings)
{
    check_section(file, 0, (struct file_section){0, sizeof(struct file_header)},
                  ending->header_checksum, warnings);
    check_section(file, data_end, (struct file_section){data_end, ending->trailer_size},
                  ending->trailer_checksum, warnings);
}

struct error *perf_file_check_size(const struct perf_file *file)
{
    vector_for_each (stream, &file->streams) {
        struct stat status;
        if (stream->seekable && !fstat(stream->fd, &status) &&
            (uint64_t)status.st_size < stream->file_size)
            return perf_file_shrank(file);
    }
    return NULL;
}

struct error *perf_file_shrank(const struct perf_file *file)
{
    return error_create("%s shrank while it was being read; try again", file->name);
}

void perf_file_deinit(struct perf_file *file)
{
    vector_for_each (stream, &file->streams) {
        if (stream->source.destroy)
            stream->source.destroy(stream->source.context);
        closep(&stream->fd);
        free(stream->head);
        view_close(&stream->view);
    }
    vector_deinit(&file->streams);
    free(TAKE(file->name));
}

static bool is_recording(const char *path)
{
    AUTO_FREE char *first = xasprintf("%s%s", path, is_folder(path) ? "/data" : "");
    AUTO_CLOSE int fd = file_open_regular(first);
    uint8_t head[PIPE_HEADER_SIZE];
    bool swap;
    return fd >= 0 && read_fully(fd, head, sizeof head) == sizeof head &&
           header_has_magic(head, &swap);
}

/* By its name, as a folder may hold any other text. */
static bool is_other_profile(UNUSED const char *path, const char *name)
{
    static const char *const endings[] = {".perf", ".folded", ".pprof", ".prof", ".pb.gz"};
    AUTO_FREE char *unpacked =
        xstrndup(name, strlen(name) - (ends_with(name, ".gz") ? strlen(".gz") : 0));
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        if (ends_with(name, endings[i]) || ends_with(unpacked, endings[i]))
            return true;
    }
    return false;
}

/* A file named like a recording is taken even if it is broken, so that it is not left out without a
 * word. */
static bool is_own_profile(const char *path, const char *name)
{
    return ends_with(name, ".data") || is_recording(path);
}

/* Whether there were any. */
static bool add_members(const char *folder, const string_list *names,
                        bool (*accepts)(const char *path, const char *name), string_list *paths)
{
    size_t before = paths->count;
    vector_for_each (name, names) {
        AUTO_FREE char *member =
            xasprintf("%s%s%s", folder, ends_with(folder, "/") ? "" : "/", *name);
        if (**name != '.' && !ends_with(*name, ".old") && accepts(member, *name))
            vector_push(paths, TAKE(member));
    }
    return paths->count > before;
}

struct error *perf_file_expand(const char *path, string_list *paths)
{
    if (!is_folder(path) || is_recording(path)) {
        string_list_add(paths, path);
        return NULL;
    }
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(file_list_folder(path, &names));
    return add_members(path, &names, is_own_profile, paths) ||
                   add_members(path, &names, is_other_profile, paths)
               ? NULL
               : error_create("the folder %s holds no recording; name one that does, or a file",
                              path);
}
