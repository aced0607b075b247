/* perf.data, as a file, a pipe or a folder. */
#include "import/input.h"

static bool recognise(struct bytes head)
{
    return head.size >= PIPE_HEADER_SIZE && header_has_magic(head.data, &(bool){false});
}

static struct error *open_input(struct perf_file *file, const struct input_request *request)
{
    return perf_file_read_header(file, request->path, request->force, request->info,
                                 request->warnings);
}

const struct input_kind perf_data_input = {.recognise = recognise, .open = open_input};
