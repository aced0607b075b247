#include "text/records/side_line.h"

#include <sys/mman.h>

#include "base/escape.h"

static void print_mmap(struct output *output, const struct side_record *side)
{
    const struct mmap_record *mmap = &side->mmap;
    output_printf(output, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, side->subject_pid,
                  side->subject_tid, mmap->start, mmap->size, mmap->file_offset);
    if (side->record.type == PERF_RECORD_MMAP) {
        output_printf(output, "]: %c ", mmap->protection & PROT_EXEC ? 'x' : 'r');
        escape_text(output, mmap->path);
        return;
    }
    if (mmap->build_id.data) {
        output_string(output, " <");
        for (size_t i = 0; i < mmap->build_id.size; i++)
            output_printf(output, "%02x", mmap->build_id.data[i]);
        output_char(output, '>');
    } else {
        output_printf(output, " %02x:%02x %" PRIu64 " %" PRIu64, mmap->major, mmap->minor,
                      mmap->inode, mmap->inode_generation);
    }
    output_printf(output, "]: %c%c%c%c ", mmap->protection & PROT_READ ? 'r' : '-',
                  mmap->protection & PROT_WRITE ? 'w' : '-',
                  mmap->protection & PROT_EXEC ? 'x' : '-', mmap->flags & MAP_SHARED ? 's' : 'p');
    escape_text(output, mmap->path);
}

static void print_switch(struct output *output, const struct side_record *side)
{
    bool out = side->record.misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool preempted = side->record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    output_string(output, !out ? " IN         " : preempted ? " OUT preempt" : " OUT        ");
    if (side->record.type == PERF_RECORD_SWITCH_CPU_WIDE)
        output_printf(output, "  %s pid/tid: %5d/%-5d", out ? "next" : "prev", side->subject_pid,
                      side->subject_tid);
}

void side_record_print(struct output *output, const struct side_record *side)
{
    output_printf(output, "PERF_RECORD_%s", record_type_name(side->record.type));
    switch (side->record.type) {
    case PERF_RECORD_COMM:
        output_string(output, side->record.misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
        escape_text(output, side->comm);
        output_printf(output, ":%d/%d", side->subject_pid, side->subject_tid);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        output_printf(output, "(%d:%d):(%d:%d)", side->subject_pid, side->subject_tid,
                      side->parent.pid, side->parent.tid);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        print_mmap(output, side);
        break;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        output_printf(output, " lost %" PRIu64, side->lost.count);
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        print_switch(output, side);
        break;
    case PERF_RECORD_CGROUP:
        output_printf(output, " cgroup: %" PRIu64 " ", side->cgroup.id);
        escape_text(output, side->cgroup.path);
        break;
    default:
        break;
    }
    output_char(output, '\n');
}
