/* Tells the walker's programs which processes have a runtime with frames on the heap. */
#pragma once

#include "capture/sample/runtime_follower.h"

/* `map` is their `heap_plans`. False if the process is gone, or is in the middle of its exec. */
bool heap_plans_add(int map, const struct heap_process *process);
