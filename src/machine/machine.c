#include "machine/machine.h"

#include "base/search.h"
#include "machine/mappings.h"

#define LONGEST_COMM 256

/* From `since` on, a tid had this name. */
struct task_era {
    uint64_t since;
    char *comm;
    uint32_t incarnation;
};

struct task {
    uint64_t key; /* the tid */
    VECTOR(struct task_era) eras;
    int32_t pid;
    uint64_t exited; /* 0 while it lives */
};

/* The code of a process's program: the first file that it mapped to run. */
struct program_text {
    struct interval range;
    struct mapping mapping;
};

/* An address space, which its process and the children that it forked all hold. */
struct shared_space {
    struct address_space space;
    struct shared_space *held; /* the nearest ancestor that had mapped something */
    struct program_text program;
    char *command_line; /* from its exec; a forked one has its ancestor's */
    uint32_t holders;
    int32_t pid;
    uint32_t incarnation;
};

struct process_era {
    uint64_t since;
    struct shared_space *shared;
};

struct process {
    uint64_t key; /* the pid */
    VECTOR(struct process_era) eras;
    uint32_t tasks; /* how many entries of the task table name it */
};

struct machine {
    TABLE(struct task) tasks;
    TABLE(struct process) processes;
    cgroup_table cgroups;
    struct address_space kernel;
    struct mapping_maker maker;
    uint64_t latest, last_space_id;
    uint32_t last_incarnation;
};

static uint64_t key_of(int32_t id)
{
    return (uint32_t)id;
}

/* The era that holds `moment`, or NULL before the first. Narrows `valid` to it. */
#define FIND_ERA(eras, moment, valid)                                                              \
    ({                                                                                             \
        size_t next = COUNT_LEADING(era_, (eras)->count, (eras)->items[era_].since <= (moment));   \
        interval_narrow(valid, (struct interval){next ? (eras)->items[next - 1].since : 0,         \
                                                 next < (eras)->count ? (eras)->items[next].since  \
                                                                      : UINT64_MAX});              \
        next ? &(eras)->items[next - 1] : NULL;                                                    \
    })

static struct process *get_process(struct machine *machine, int32_t pid)
{
    uint64_t key = key_of(pid);
    return table_get(&machine->processes, &key);
}

static struct task *get_task(struct machine *machine, int32_t pid, int32_t tid)
{
    uint64_t key = key_of(tid);
    struct task *task = table_get(&machine->tasks, &key);
    bool is_new = !task->eras.count;
    if (is_new)
        vector_push(&task->eras, (struct task_era){0});
    if (is_new || task->pid != pid) {
        if (!is_new)
            get_process(machine, task->pid)->tasks--;
        get_process(machine, pid)->tasks++;
        task->pid = pid;
    }
    return task;
}

static struct shared_space *latest_space(const struct machine *machine, int32_t pid)
{
    uint64_t key = key_of(pid);
    const struct process *process = table_find(&machine->processes, &key);
    return process && process->eras.count ? vector_last(&process->eras)->shared : NULL;
}

static struct shared_space *begin_space(struct machine *machine, int32_t pid, uint64_t moment,
                                        struct shared_space *parent)
{
    struct process *process = get_process(machine, pid);
    struct shared_space *shared = NEW(struct shared_space);
    shared->space.id = ++machine->last_space_id;
    shared->holders = 1;
    shared->pid = pid;
    shared->incarnation = (uint32_t)process->eras.count;
    if (parent) {
        address_space_inherit(&shared->space, &parent->space, moment);
        shared->program = parent->program;
        shared->held = parent->space.pieces ? parent : parent->held;
    }
    if (shared->held)
        shared->held->holders++;
    vector_push(&process->eras, (struct process_era){moment, shared});
    return shared;
}

static void release_space(struct shared_space *shared)
{
    while (shared && !--shared->holders) {
        struct shared_space *parent = shared->held;
        address_space_deinit(&shared->space);
        free(shared->command_line);
        free(shared);
        shared = parent;
    }
}

static void apply_comm(struct machine *machine, const struct side_record *side, uint64_t moment)
{
    bool exec = side->record.misc & PERF_RECORD_MISC_COMM_EXEC;
    struct task *task = get_task(machine, side->subject_pid, side->subject_tid);
    struct task_era *last = vector_last(&task->eras);
    /* As in perf, a task's first known name also stands for the time before it. */
    if (!last->comm)
        last->comm = xstrndup(side->comm, LONGEST_COMM);
    if (exec || strcmp(last->comm, side->comm) != 0)
        vector_push(&task->eras,
                    (struct task_era){moment, xstrndup(side->comm, LONGEST_COMM),
                                      exec ? ++machine->last_incarnation : last->incarnation});
    task->exited = 0;
    if (exec)
        begin_space(machine, side->subject_pid, moment, NULL);
}

static void apply_fork(struct machine *machine, const struct side_record *side, uint64_t moment)
{
    struct task_view parent = machine_task(machine, side->parent.pid, side->parent.tid, moment);
    struct task *task = get_task(machine, side->subject_pid, side->subject_tid);
    vector_push(&task->eras, (struct task_era){moment, parent.comm ? xstrdup(parent.comm) : NULL,
                                               ++machine->last_incarnation});
    task->exited = 0;
    /* This flag marks a fork that a tool made up for a process that already ran. */
    bool inherits = !(side->record.misc & PERF_RECORD_MISC_FORK_EXEC);
    if (side->subject_pid != side->parent.pid && side->subject_pid == side->subject_tid)
        begin_space(machine, side->subject_pid, moment,
                    inherits ? latest_space(machine, side->parent.pid) : NULL);
}

/* No record tells of an munmap, so anonymous code where a library was may well be a JIT's. But a
 * program is never unloaded: there it is the same code, which a loader has moved to huge pages. */
static void map_in_process(struct shared_space *shared, struct interval range, uint64_t moment,
                           const struct mapping *mapping)
{
    struct program_text *program = &shared->program;
    address_space_map(&shared->space, range.from, range.until, moment, mapping);
    if (mapping->unwind && !program->mapping.image)
        *program = (struct program_text){range, *mapping};
    interval_narrow(&range, program->range);
    if (mapping->is_jit)
        address_space_map(&shared->space, range.from, range.until, moment, &program->mapping);
}

static void apply_mmap(struct machine *machine, const struct side_record *side, uint64_t moment)
{
    const struct mmap_record *mmap = &side->mmap;
    unsigned mode = side->record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    uint64_t end = mmap->start + mmap->size < mmap->start ? UINT64_MAX : mmap->start + mmap->size;
    struct mapping mapping;
    if (mode == PERF_RECORD_MISC_KERNEL) {
        if (mapping_for_kernel(&machine->maker, mmap, &mapping))
            address_space_map(&machine->kernel, mmap->start, end ? end : UINT64_MAX, moment,
                              &mapping);
    } else if (mode != PERF_RECORD_MISC_GUEST_KERNEL && mode != PERF_RECORD_MISC_GUEST_USER) {
        struct shared_space *shared = latest_space(machine, side->subject_pid);
        if (!shared)
            shared = begin_space(machine, side->subject_pid, 0, NULL);
        mapping =
            mapping_for_process(&machine->maker, mmap, side->subject_pid, shared->incarnation);
        map_in_process(shared, (struct interval){mmap->start, end}, moment, &mapping);
    }
}

static void apply_symbol(struct machine *machine, const struct side_record *side, uint64_t moment)
{
    /* Code that was removed takes no more samples, so its entry can stay. */
    if (side->symbol.removed)
        return;
    struct mapping mapping =
        mapping_for_kernel_symbol(&machine->maker, side->symbol.name, side->symbol.address);
    address_space_map(&machine->kernel, side->symbol.address,
                      side->symbol.address + side->symbol.size, moment, &mapping);
}

static void apply_cgroup(struct machine *machine, const struct side_record *side)
{
    struct known_cgroup *cgroup = table_get(&machine->cgroups, &side->cgroup.id);
    free(cgroup->path);
    *cgroup = (struct known_cgroup){.key = side->cgroup.id, .path = xstrdup(side->cgroup.path)};
}

const char *machine_cgroup_path(const struct machine *machine, uint64_t id)
{
    const struct known_cgroup *cgroup = table_find(&machine->cgroups, &id);
    return cgroup ? cgroup->path : NULL;
}

cgroup_table *machine_cgroups(struct machine *machine)
{
    return &machine->cgroups;
}

bool machine_wants(uint32_t type)
{
    return type == PERF_RECORD_COMM || type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT ||
           type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_KSYMBOL ||
           type == PERF_RECORD_CGROUP;
}

void machine_apply(struct machine *machine, const struct side_record *side)
{
    /* A record that comes too late for its moment takes effect now. */
    uint64_t moment = machine->latest = MAX(machine->latest, side->moment);
    switch (side->record.type) {
    case PERF_RECORD_COMM:
        apply_comm(machine, side, moment);
        break;
    case PERF_RECORD_FORK:
        apply_fork(machine, side, moment);
        break;
    case PERF_RECORD_EXIT:
        get_task(machine, side->subject_pid, side->subject_tid)->exited = MAX(moment, 1);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        apply_mmap(machine, side, moment);
        break;
    case PERF_RECORD_KSYMBOL:
        apply_symbol(machine, side, moment);
        break;
    case PERF_RECORD_CGROUP:
        apply_cgroup(machine, side);
        break;
    default:
        break;
    }
}

void machine_set_command_line(struct machine *machine, int32_t pid, char *text)
{
    struct shared_space *shared = latest_space(machine, pid) ?: begin_space(machine, pid, 0, NULL);
    free(shared->command_line);
    shared->command_line = text;
}

const char *machine_command_line(const struct address_space *space)
{
    const struct shared_space *shared = (const struct shared_space *)space;
    while (shared && !shared->command_line)
        shared = shared->held;
    return shared ? shared->command_line : NULL;
}

struct named_place machine_jit_place(const struct machine *machine,
                                     const struct address_space *space,
                                     const struct mapping *mapping, uint64_t address, uint64_t time,
                                     struct interval *valid)
{
    int32_t mapper = image_key_of(mapping->image)->pid;
    for (const struct shared_space *heir = (const struct shared_space *)space;
         heir && heir->pid != mapper; heir = heir->held) {
        struct image *image = mapping_jit_image(&machine->maker, heir->pid, heir->incarnation);
        uint64_t offset = image_jit_offset(image, address, time, valid);
        struct symbol symbol;
        if (image_find_symbol(image, offset, &symbol))
            return (struct named_place){image, offset};
    }
    return (struct named_place){mapping->image,
                                image_jit_offset(mapping->image, address, time, valid)};
}

struct task_view machine_task(const struct machine *machine, int32_t pid, int32_t tid,
                              uint64_t moment)
{
    struct task_view view = {.pid = pid, .valid = INTERVAL_ALWAYS};
    uint64_t tid_key = key_of(tid), pid_key = key_of(pid);
    const struct task *task = table_find(&machine->tasks, &tid_key);
    const struct task_era *era = task ? FIND_ERA(&task->eras, moment, &view.valid) : NULL;
    if (era) {
        view.comm = era->comm;
        view.pid = task->pid;
        view.incarnation = era->incarnation;
    }
    if (!view.comm && !tid)
        view.comm = "swapper";
    const struct process *process = table_find(&machine->processes, &pid_key);
    const struct process_era *life = process ? FIND_ERA(&process->eras, moment, &view.valid) : NULL;
    view.space = life ? &life->shared->space : NULL;
    return view;
}

static void task_deinit(struct task *task)
{
    vector_for_each (era, &task->eras)
        free(era->comm);
    vector_deinit(&task->eras);
}

static void process_deinit(struct process *process)
{
    vector_for_each (era, &process->eras)
        release_space(era->shared);
    vector_deinit(&process->eras);
}

void machine_forget(struct machine *machine, uint64_t moment)
{
    for (size_t i = machine->tasks.count; i--;) {
        struct task task = machine->tasks.items[i];
        if (!task.exited || task.exited >= moment)
            continue;
        struct process *process = get_process(machine, task.pid);
        /* A process is named after its first thread. */
        if (task.key == process->key && process->tasks > 1)
            continue;
        table_remove(&machine->tasks, &task.key);
        task_deinit(&task);
        if (!--process->tasks) {
            uint64_t key = process->key;
            process_deinit(process);
            table_remove(&machine->processes, &key);
        }
    }
}

const struct address_space *machine_kernel(const struct machine *machine)
{
    return &machine->kernel;
}

size_t machine_image_count(const struct machine *machine)
{
    return machine->maker.mapped.count;
}

struct image *machine_image(const struct machine *machine, size_t index)
{
    return machine->maker.mapped.items[index].key;
}

struct machine *machine_create(const struct machine_options *options)
{
    struct machine *machine = NEW(struct machine);
    machine->maker.options = *options;
    return machine;
}

void machine_destroy(struct machine *machine)
{
    vector_for_each (task, &machine->tasks)
        task_deinit(task);
    vector_for_each (process, &machine->processes)
        process_deinit(process);
    vector_for_each (cgroup, &machine->cgroups)
        free(cgroup->path);
    table_deinit(&machine->cgroups);
    table_deinit(&machine->tasks);
    table_deinit(&machine->processes);
    address_space_deinit(&machine->kernel);
    mapping_maker_deinit(&machine->maker);
    free(machine);
}
