#include "capture/walks/heap_plans.h"

#include <bpf/bpf.h>

#include "capture/bpf/heap_keys.h"
#include "host/threads.h"

bool heap_plans_add(int map, const struct heap_process *process)
{
    struct program_place place;
    if (!thread_read_program_place(process->pid, &place))
        return false;
    struct placed_plan placed = {process->bias, *(const struct heap_plan *)process->binary->facts};
    __u64 key =
        heap_program_key(place.code.from, place.code.until, place.data.from, place.data.until);
    if (interval_holds(process->binary->addresses, place.code.from - process->bias))
        placed.bias -= place.code.from;
    else
        key = heap_process_key(key, place.code.from, place.stack);
    return !bpf_map_update_elem(map, &key, &placed, BPF_ANY);
}
