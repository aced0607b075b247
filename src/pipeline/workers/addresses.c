#include "pipeline/workers/addresses.h"

static const struct mapping *find_mapping(const struct address_space *space,
                                          const struct sample *sample, uint64_t address)
{
    struct interval valid = INTERVAL_ALWAYS;
    return space ? address_space_find(space, address, sample->moment, &valid) : NULL;
}

/* A 64-bit kernel has the upper half. A 32-bit one has what the task has not mapped, at most. */
static bool is_kernels(struct worker *worker, const struct sample *sample, uint64_t address)
{
    if (address >> 32 || address < UINT32_C(1) << 31)
        return address >> 63;
    return !find_mapping(worker_task(worker, sample)->space, sample, address) &&
           find_mapping(machine_kernel(worker->recording->machine), sample, address);
}

struct location_id worker_locate_code(struct worker *worker, const struct sample *sample,
                                      uint64_t address)
{
    bool in_kernel = is_kernels(worker, sample, address);
    return worker_locate(worker, sample,
                         in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, address);
}

struct data_place worker_locate_data(struct worker *worker, const struct sample *sample,
                                     uint64_t address, bool with_name)
{
    struct data_place place = {.in_kernel = is_kernels(worker, sample, address)};
    const struct mapping *mapping =
        find_mapping(place.in_kernel ? machine_kernel(worker->recording->machine)
                                     : worker_task(worker, sample)->space,
                     sample, address);
    place.image = mapping ? mapping->image : NULL;
    if (!with_name)
        return place;
    struct symbol symbol;
    if (mapping && mapping->executable && !mapping->is_jit &&
        image_find_symbol(mapping->image, address - mapping->bias, &symbol)) {
        place.name = symbol.name;
        place.offset = address - mapping->bias - symbol.start;
    } else if (!place.in_kernel) {
        place.name = worker_variable(worker, sample, address, &place.offset);
    }
    return place;
}
