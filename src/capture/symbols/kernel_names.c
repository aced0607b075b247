#include "capture/symbols/kernel_names.h"

#include "base/parallel.h"
#include "perfdata/encode.h"

/* In a flood of events, a look at some of them is enough. The stride is prime, so as not to keep
 * step with a loop. */
#define ALL_SAMPLES_UNTIL 20000
#define SAMPLE_STRIDE 17

void kernel_names_note_mapping(struct kernel_names *names, const struct mmap_record *mmap)
{
    vector_push(&names->described, (struct interval){mmap->start, mmap->start + mmap->size});
}

static bool is_described(const struct kernel_names *names, uint64_t address)
{
    vector_for_each (range, &names->described) {
        if (interval_holds(*range, address))
            return true;
    }
    return false;
}

static bool is_all_described(const struct kernel_names *names, const struct sample *sample)
{
    for (size_t i = 1; i < sample->chain.count; i++) {
        uint64_t address = words_at(sample->chain, i, false);
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            break;
        if (!is_described(names, address))
            return false;
    }
    return !sample->ip || is_described(names, sample->ip);
}

static void *list_functions(void *context)
{
    struct kernel_names *names = context;
    /* The thread that started this one may have a real-time priority. */
    pthread_setschedparam(pthread_self(), SCHED_OTHER, &(struct sched_param){0});
    generated_functions_list(&names->functions);
    names->is_listed = true;
    return NULL;
}

void kernel_names_note_sample(struct kernel_names *names, const struct event_desc *event,
                              struct record record)
{
    struct sample sample;
    if (names->is_needed || !names->described.count ||
        (++names->samples > ALL_SAMPLES_UNTIL && names->samples % SAMPLE_STRIDE) ||
        !sample_decode(&sample, event, record) || is_all_described(names, &sample))
        return;
    names->is_needed = true;
    names->has_thread = thread_start(&names->thread, list_functions, names);
}

static void wait_for_list(struct kernel_names *names)
{
    if (names->has_thread)
        pthread_join(names->thread, NULL);
    names->has_thread = false;
}

void kernel_names_copy(struct kernel_names *names, const struct perf_event_attr *attr,
                       struct output *output, bool is_last)
{
    if (!names->has_thread || !(is_last || names->is_listed))
        return;
    wait_for_list(names);
    vector_for_each (function, &names->functions) {
        size_t start = record_begin(output, PERF_RECORD_KSYMBOL, 0);
        output_u64(output, function->address);
        output_u32(output, function->size);
        output_u16(output,
                   function->is_bpf ? PERF_RECORD_KSYMBOL_TYPE_BPF : PERF_RECORD_KSYMBOL_TYPE_OOL);
        output_u16(output, 0);
        encode_name(output, function->name);
        encode_trailer(output, attr, 0);
        record_end(output, start);
    }
}

void kernel_names_deinit(struct kernel_names *names)
{
    wait_for_list(names);
    vector_deinit(&names->described);
    vector_deinit(&names->functions);
}
