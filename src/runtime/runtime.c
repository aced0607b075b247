#include "runtime/runtime.h"

static const struct runtime_kind *const kinds[] = {
#define RUNTIME(name) &name##_runtime,
#define HEAP_RUNTIME RUNTIME
#include "runtime/runtimes.def"
};

bool runtime_has_object(const char *object)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (!strcmp(kinds[i]->object, object))
            return true;
    }
    return false;
}

static struct interval loaded_addresses(const struct elf_file *file)
{
    struct interval all = {UINT64_MAX, 0};
    vector_for_each (segment, &file->segments) {
        if (segment->type == PT_LOAD)
            all = (struct interval){MIN(all.from, segment->address),
                                    MAX(all.until, segment->address + segment->memory_size)};
    }
    return all;
}

struct runtime_binary *runtime_binary_recognise(const struct elf_file *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        struct runtime_binary binary = {.kind = kinds[i],
                                        .facts = xcalloc(1, kinds[i]->facts_size)};
        binary.recognition = kinds[i]->recognise(file, binary.facts, binary.version);
        if (binary.recognition == RUNTIME_ABSENT) {
            free(binary.facts);
            continue;
        }
        if (elf_arch(file) != ARCH_X86_64 || !file->wide) {
            binary.recognition = RUNTIME_UNKNOWN_VERSION;
            strcpy(binary.version, "for this processor");
        }
        binary.addresses = loaded_addresses(file);
        return xmemdup(&binary, sizeof binary);
    }
    return NULL;
}

void runtime_binary_destroy(struct runtime_binary *binary)
{
    if (binary)
        free(binary->facts);
    free(binary);
}

void runtime_process_init(struct runtime_process *process, const struct runtime_binary *binary,
                          uint64_t bias, struct remote memory, struct frame_names *names)
{
    bool waits = binary->recognition == RUNTIME_KNOWN && binary->kind->attach;
    *process = (struct runtime_process){.binary = binary,
                                        .bias = bias,
                                        .memory = memory,
                                        .names = names,
                                        .attachment = waits ? RUNTIME_ABSENT : binary->recognition,
                                        .state = xcalloc(1, binary->kind->state_size)};
    memcpy(process->version, binary->version, sizeof process->version);
}

bool runtime_process_attach(struct runtime_process *process, bool runs_own_code)
{
    if (process->attachment == RUNTIME_ABSENT) {
        enum recognition found = process->binary->kind->attach(process);
        process->attachment = found == RUNTIME_KNOWN || runs_own_code ? found : RUNTIME_ABSENT;
    }
    return process->attachment == RUNTIME_KNOWN;
}

void runtime_process_deinit(struct runtime_process *process)
{
    if (process->binary->kind->detach)
        process->binary->kind->detach(process);
    free(process->state);
}
