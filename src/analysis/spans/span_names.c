#include "analysis/spans/span_names.h"

#include <limits.h>

#include "analysis/spans/lock_names.h"
#include "base/file.h"
#include "base/parse.h"
#include "syscall/syscall.h"
#include "tracepoint/format.h"

#define MINOR_BITS 20

void span_namer_deinit(struct span_namer *namer)
{
    table_deinit(&namer->names);
    table_deinit(&namer->lock_sites);
    output_deinit(&namer->scratch);
}

static struct name_id take_name(const struct span_namer *namer, char *text)
{
    struct name_id name = catalog_add_name(namer->worker->catalog, text);
    free(text);
    return name;
}

static uint64_t field_value(const struct span_binding *binding, size_t index,
                            const struct sample *sample)
{
    return trace_field_integer(binding->fields[index], sample->raw, 0);
}

static void name_call(const struct span_namer *namer, struct cached_name *entry, const char *name)
{
    entry->name = catalog_add_name(namer->worker->catalog, name);
    entry->flags = after_prefix(name, "execve") ? MARK_SURVIVES_EXEC : 0;
}

/* A 32-bit program's system calls have numbers of their own. */
static enum arch arch_of_calls(struct span_namer *namer, const struct span_binding *binding,
                               const struct sample *sample)
{
    const struct address_space *space = worker_task(namer->worker, sample)->space;
    if (UNLIKELY(space && space->id != namer->space_id)) {
        namer->space_id = space->id;
        namer->is_32_bit = address_space_is_32_bit(space);
    }
    return space && namer->is_32_bit ? syscall_compat_arch(binding->arch) ?: binding->arch
                                     : binding->arch;
}

bool refine_syscall(struct span_namer *namer, const struct span_binding *binding,
                    const struct sample *sample, struct span_mark *mark)
{
    /* The exit of sigreturn has the number -1, which is ANY_TAG. */
    int64_t number = (int64_t)field_value(binding, 0, sample);
    mark->mark.tag = (uint32_t)number;
    if (mark->mark.role == MARK_END) {
        mark->failed = syscall_errno(mark->result);
        return true;
    }
    enum arch arch = arch_of_calls(namer, binding, sample);
    struct cached_name *entry = span_namer_cached(namer, mark, (uint64_t)number, arch);
    char label[SYSCALL_LABEL_SIZE];
    if (UNLIKELY(!entry->name.index))
        name_call(namer, entry, syscall_label(arch, number, label));
    mark->name = entry->name;
    mark->mark.flags = entry->flags;
    return true;
}

bool refine_named_syscall(struct span_namer *namer, UNUSED const struct span_binding *binding,
                          const struct sample *sample, struct span_mark *mark)
{
    struct cached_name *entry = span_namer_cached(namer, mark, sample->event->index, 0);
    if (UNLIKELY(!entry->name.index)) {
        const char *call = sample->event->format->name +
                           strlen(mark->mark.role == MARK_END ? "sys_exit_" : "sys_enter_");
        name_call(namer, entry, syscall_name_of_tracepoint(call));
    }
    mark->name = entry->name;
    mark->mark.tag = entry->name.index;
    mark->mark.flags = entry->flags;
    mark->failed = syscall_errno(mark->result);
    return true;
}

bool refine_futex(struct span_namer *namer, const struct span_binding *binding,
                  const struct sample *sample, struct span_mark *mark)
{
    name_futex(namer, sample, mark,
               (const uint64_t[]){field_value(binding, 0, sample), field_value(binding, 1, sample),
                                  field_value(binding, 2, sample)});
    return true;
}

bool refine_raw_futex(struct span_namer *namer, const struct span_binding *binding,
                      const struct sample *sample, struct span_mark *mark)
{
    if (!syscall_is_futex(arch_of_calls(namer, binding, sample),
                          (int64_t)field_value(binding, 0, sample)))
        return false;
    if (mark->mark.role == MARK_END)
        return refine_futex_exit(namer, binding, sample, mark);
    uint64_t arguments[3];
    for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
        arguments[i] = trace_field_integer(binding->fields[1], sample->raw, i);
    name_futex(namer, sample, mark, arguments);
    return true;
}

static char *device_name(uint64_t device, bool on_this_machine)
{
    unsigned major = (unsigned)(device >> MINOR_BITS), minor = device & ((1u << MINOR_BITS) - 1);
    AUTO_FREE char *link = xasprintf("/sys/dev/block/%u:%u", major, minor);
    char target[PATH_MAX] = "";
    if (on_this_machine && readlink(link, target, sizeof target - 1) > 0)
        return xasprintf("%s (%u,%u)", path_base_name(target), major, minor);
    return xasprintf("%u,%u", major, minor);
}

bool refine_request(struct span_namer *namer, const struct span_binding *binding,
                    const struct sample *sample, struct span_mark *mark)
{
    uint64_t device = field_value(binding, 0, sample), sector = field_value(binding, 1, sample);
    /* A flush is issued at sector 0 and completes at sector -1. */
    mark->mark.key = hash_mix(device, sector == UINT64_MAX ? 0 : sector);
    struct cached_name *entry = span_namer_cached(namer, mark, device, 0);
    if (!entry->name.index)
        entry->name = take_name(namer, device_name(device, binding->on_this_machine));
    mark->name = entry->name;
    return true;
}

bool refine_by_field(struct span_namer *namer, const struct span_binding *binding,
                     const struct sample *sample, struct span_mark *mark)
{
    struct bytes text = trace_field_bytes(binding->fields[0], sample->raw);
    struct cached_name *entry = span_namer_cached(namer, mark, hash_bytes(text.data, text.size), 0);
    if (!entry->name.index)
        entry->name =
            take_name(namer, xstrndup(text.size ? (const char *)text.data : "", text.size));
    mark->name = entry->name;
    return true;
}
