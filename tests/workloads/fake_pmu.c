/* Preloaded, it stands in for a processor's counters: each hardware event opens as cpu-clock.
 * FAKE_PMU holds words that add the rules of one machine or kernel:
 *
 *   ibs      precise events are AMD's: only cycles, at most level 2, and nothing excluded
 *   old-arm  an event may not name its core type, and one that names no CPU gets the first type's
 *   4.18     the attributes of later kernels are refused
 *   shared   an event has its counter for a quarter of the time
 *   slivers  the same, but every other reading finds that it has hardly run since the last
 *   starved  it never has one
 *   none     there are no counters
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>

#define MOST_FILES 4096

static bool is_counter[MOST_FILES];
static uint64_t readings[MOST_FILES], last_running[MOST_FILES];

static bool has_rule(const char *word)
{
    const char *rules = getenv("FAKE_PMU");
    return rules && strstr(rules, word);
}

static bool is_newer_than_4_18(const struct perf_event_attr *attr)
{
    return attr->sample_type > 2 * PERF_SAMPLE_PHYS_ADDR - 1 ||
           attr->read_format > 2 * PERF_FORMAT_GROUP - 1 ||
           attr->branch_sample_type > 2 * PERF_SAMPLE_BRANCH_TYPE_SAVE - 1 || attr->ksymbol ||
           attr->bpf_event || attr->aux_output || attr->cgroup || attr->text_poke ||
           attr->build_id || attr->inherit_thread || attr->remove_on_exec ||
           (attr->inherit && attr->sample_type & PERF_SAMPLE_READ);
}

static int counter_refusal(const struct perf_event_attr *attr)
{
    if (has_rule("none") || (has_rule("old-arm") && attr->config >> 32))
        return ENOENT;
    if (!has_rule("ibs") || !attr->precise_ip)
        return 0;
    if (attr->precise_ip == 3)
        return EOPNOTSUPP;
    if (attr->config != PERF_COUNT_HW_CPU_CYCLES)
        return ENOENT;
    return attr->exclude_guest || attr->exclude_kernel || attr->exclude_user ? EINVAL : 0;
}

long syscall(long number, long first, long thread, long cpu, long group, long flags, long last)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    if (number != SYS_perf_event_open)
        return real(number, first, thread, cpu, group, flags, last);
    struct perf_event_attr attr = *(struct perf_event_attr *)first;
    bool counts = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
    int refusal = has_rule("4.18") && is_newer_than_4_18(&attr) ? EINVAL
                  : counts                                      ? counter_refusal(&attr)
                                                                : 0;
    if (refusal) {
        errno = refusal;
        return -1;
    }
    if (counts) {
        bool has_branches = attr.sample_type & PERF_SAMPLE_BRANCH_STACK;
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = has_branches ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK;
        attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
        attr.precise_ip = attr.branch_sample_type = 0;
        cpu = has_rule("old-arm") && (int)cpu < 0 ? 0 : cpu;
    }
    long fd = real(number, &attr, thread, cpu, group, flags);
    if (fd >= 0 && fd < MOST_FILES)
        is_counter[fd] = counts;
    return fd;
}

int close(int fd)
{
    if (fd >= 0 && fd < MOST_FILES)
        is_counter[fd] = false;
    return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(fd);
}

/* The third word of a reading is the time for which the event ran. */
ssize_t read(int fd, void *data, size_t size)
{
    ssize_t (*real)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
    ssize_t count = real(fd, data, size);
    uint64_t *words = data;
    if (count < 24 || fd >= MOST_FILES || !is_counter[fd])
        return count;
    if (has_rule("slivers") && readings[fd]++ % 2)
        words[2] = last_running[fd] + 1;
    else if (has_rule("shared") || has_rule("slivers"))
        words[2] /= 4;
    else if (has_rule("starved"))
        words[2] = 0;
    last_running[fd] = words[2];
    return count;
}
