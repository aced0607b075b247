#include "capture/target/cpu_watch.h"

#include "base/file.h"
#include "base/parallel.h"

#define LOOK_INTERVAL (250 * NS_PER_MS)

/* The kernel removes this folder with an offline CPU, and the next one gets another inode. */
static uint64_t life_of(int cpu)
{
    return file_inode("/sys/devices/system/cpu/cpu%d/topology", cpu);
}

void cpu_watch_init(struct cpu_watch *watch, const struct target *target)
{
    *watch = (struct cpu_watch){target, .due = monotonic_ns() + LOOK_INTERVAL};
    vector_for_each (cpu, &target->cpus)
        vector_push(&watch->lives, life_of(*cpu));
}

void cpu_watch_look(struct cpu_watch *watch, struct warnings *warnings)
{
    uint64_t now = monotonic_ns();
    if (!watch->target || now < watch->due)
        return;
    watch->due = now + LOOK_INTERVAL;
    AUTO_VECTOR int_list online = {0};
    target_list_cpus(watch->target, &online);
    vector_for_each (cpu, &online) {
        if (!int_list_contains(&watch->target->cpus, *cpu))
            warnings_add(warnings, "cpus",
                         "the online CPUs changed: CPU %d came online, and what ran there is "
                         "missing; start again to include it",
                         *cpu);
    }
}

void cpu_watch_finish(struct cpu_watch *watch, struct warnings *warnings)
{
    watch->due = 0;
    cpu_watch_look(watch, warnings);
    for (size_t i = 0; i < watch->lives.count; i++) {
        int cpu = watch->target->cpus.items[i];
        if (life_of(cpu) != watch->lives.items[i])
            warnings_add(warnings, "cpus",
                         "the online CPUs changed: CPU %d went offline, and if it came back, what "
                         "ran there since may be missing; start again to include it",
                         cpu);
    }
}

void cpu_watch_deinit(struct cpu_watch *watch)
{
    vector_deinit(&watch->lives);
}
