#include "event/side_record.h"

#include <sys/mman.h>

#include "base/parse.h"

#define MOST_LOST (UINT64_C(1) << 48)

static void decode_trailer(struct side_record *side, bool swap)
{
    const struct field_plan plan = side->event->trailer;
    const uint8_t *end = side->record.data + side->record.size;
    if (side->record.size < RECORD_HEADER_SIZE + plan.size)
        return;
    if (plan.tid) {
        side->pid = (int32_t)load_u32(end - plan.tid, swap);
        side->tid = (int32_t)load_u32(end - plan.tid + 4, swap);
    }
    if (plan.time)
        side->time = load_u64(end - plan.time, swap);
    if (plan.cpu)
        side->cpu = load_u32(end - plan.cpu, swap);
}

static void decode_subject(struct side_record *side, struct cursor *body)
{
    side->subject_pid = (int32_t)cursor_u32(body);
    side->subject_tid = (int32_t)cursor_u32(body);
}

static void decode_mmap(struct mmap_record *mmap, struct record record, struct cursor *body)
{
    mmap->start = cursor_u64(body);
    mmap->size = cursor_u64(body);
    mmap->file_offset = cursor_u64(body);
    mmap->protection = record.misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
    if (record.type == PERF_RECORD_MMAP2) {
        if (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            const uint8_t *field = cursor_take(body, 24);
            if (field)
                mmap->build_id = (struct bytes){field + 4, MIN(field[0], 20)};
        } else {
            mmap->major = cursor_u32(body);
            mmap->minor = cursor_u32(body);
            mmap->inode = cursor_u64(body);
            mmap->inode_generation = cursor_u64(body);
        }
        mmap->protection = cursor_u32(body);
        mmap->flags = cursor_u32(body);
    }
    mmap->path = cursor_string(body);
}

bool side_record_decode(struct side_record *side, const struct event_table *events,
                        struct record record)
{
    memset(side, 0, sizeof *side);
    side->event = event_table_identify(events, record);
    side->record = record;
    side->pid = side->tid = side->subject_pid = side->subject_tid = -1;
    side->cpu = NO_CPU;
    if (side->event)
        decode_trailer(side, events->swap);

    struct cursor body = record_body(record, events->swap);
    switch (record.type) {
    case PERF_RECORD_COMM:
        decode_subject(side, &body);
        side->comm = cursor_string(&body);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        decode_subject(side, &body);
        decode_mmap(&side->mmap, record, &body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        side->subject_pid = (int32_t)cursor_u32(&body);
        side->parent.pid = (int32_t)cursor_u32(&body);
        side->subject_tid = (int32_t)cursor_u32(&body);
        side->parent.tid = (int32_t)cursor_u32(&body);
        break;
    case PERF_RECORD_LOST:
        side->lost.id = cursor_u64(&body);
        side->lost.count = cursor_u64(&body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        side->lost.count = cursor_u64(&body);
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        decode_subject(side, &body);
        break;
    case PERF_RECORD_KSYMBOL:
        side->symbol.address = cursor_u64(&body);
        side->symbol.size = cursor_u32(&body);
        cursor_u16(&body);
        side->symbol.removed = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
        side->symbol.name = cursor_string(&body);
        break;
    case PERF_RECORD_CGROUP:
        side->cgroup.id = cursor_u64(&body);
        side->cgroup.path = cursor_string(&body);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        side->deferred.cookie = cursor_u64(&body);
        side->deferred.chain.count = cursor_u64(&body);
        side->deferred.chain.data = cursor_take_array(&body, side->deferred.chain.count, 8);
        break;
    default:
        break;
    }
    return !body.failed;
}

bool side_record_is_possible(const struct side_record *side)
{
    uint32_t type = side->record.type;
    if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
        return side->lost.count <= MOST_LOST;
    bool lacks_path = (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) && !*side->mmap.path;
    return !lacks_path && pid_is_possible(side->subject_pid) && pid_is_possible(side->subject_tid);
}

bool mapping_is_anonymous(const struct mmap_record *mmap)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "[stack",
                                           "/SYSV",  "[heap]",    "[anon:"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (after_prefix(mmap->path, prefixes[i]))
            return true;
    }
    return mmap->flags & MAP_HUGETLB;
}

bool mapping_is_code_buffer(const struct mmap_record *mmap)
{
    /* A loader maps a library's code privately, read-only, and from past its headers. */
    bool is_shared = mmap->flags & MAP_SHARED;
    if (!(mmap->protection & PROT_EXEC))
        return false;
    if (after_prefix(mmap->path, "/memfd:"))
        return is_shared || mmap->protection & PROT_WRITE || !mmap->file_offset;
    return is_shared && after_prefix(mmap->path, "/dev/shm/");
}
