#include "text/records/dump.h"

#include "analysis/profile/census.h"
#include "analysis/profile/sample_fields.h"
#include "base/escape.h"
#include "event/branch.h"
#include "perfdata/format.h"
#include "pipeline/scan/tap.h"
#include "text/description.h"
#include "text/records/side_line.h"

#define BYTES_PER_LINE 16

struct dump {
    const struct event_table *events;
    struct output *output;
};

static void print_bytes(struct output *output, struct record record)
{
    static const char digits[] = "0123456789abcdef";
    output_printf(output, ".\n. ... raw event: size %u bytes\n", record.size);
    for (size_t start = 0; start < record.size; start += BYTES_PER_LINE) {
        char hex[3 * BYTES_PER_LINE + 2], text[BYTES_PER_LINE + 1];
        memset(hex, ' ', sizeof hex);
        memset(text, ' ', sizeof text);
        for (size_t i = 0; i < BYTES_PER_LINE && start + i < record.size; i++) {
            uint8_t byte = record.data[start + i];
            hex[3 * i + 1] = digits[byte >> 4];
            hex[3 * i + 2] = digits[byte & 15];
            text[i] = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
        }
        text[BYTES_PER_LINE] = '\n';
        output_printf(output, ".  %04zx: ", start);
        output_bytes(output, hex, sizeof hex);
        output_bytes(output, text, sizeof text);
    }
}

static void print_place(struct output *output, struct record record, uint64_t position,
                        uint32_t cpu, uint64_t time)
{
    if (cpu != NO_CPU)
        output_printf(output, "%" PRIu32 " ", cpu);
    output_printf(output, "%" PRIu64 " %#" PRIx64 " [%#x]: ", time, position, record.size);
}

static void print_words(struct output *output, const char *title, struct words words, bool swap)
{
    output_printf(output, "... %s: nr:%zu\n", title, words.count);
    for (size_t i = 0; i < words.count; i++)
        output_printf(output, "..... %2zu: %016" PRIx64 "\n", i, words_at(words, i, swap));
}

static void print_branches(struct output *output, const struct sample *sample)
{
    output_printf(output, "... branch stack: nr:%zu\n", sample_branch_count(sample));
    for (size_t i = 0; i < sample_branch_count(sample); i++) {
        struct branch_record branch = sample_branch(sample, i);
        output_printf(output, "..... %2zu: %016" PRIx64 " -> %016" PRIx64 " %u cycles %c%c%c%c\n",
                      i, branch.from, branch.to, branch_cycles(branch.flags),
                      branch.flags & BRANCH_MISPREDICTED ? 'M' : ' ',
                      branch.flags & BRANCH_PREDICTED ? 'P' : ' ',
                      branch.flags & BRANCH_ABORTED ? 'A' : ' ',
                      branch.flags & BRANCH_IN_TRANSACTION ? 'T' : ' ');
    }
}

static void print_sample(struct output *output, const struct sample *sample)
{
    bool swap = sample->layout->swap;
    output_printf(output,
                  "PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#" PRIx64 " period: %" PRIu64
                  " addr: %#" PRIx64 "\n",
                  sample->record.misc, sample->pid, sample->tid, sample->ip, sample->period,
                  sample->addr);
    if (sample_has(sample, PERF_SAMPLE_CALLCHAIN))
        print_words(output, "FP chain", sample->chain, swap);
    if (sample_has(sample, PERF_SAMPLE_BRANCH_STACK))
        print_branches(output, sample);
    if (sample_has(sample, PERF_SAMPLE_REGS_USER))
        print_words(output, "user regs", sample->user_registers, swap);
    if (sample_has(sample, PERF_SAMPLE_STACK_USER))
        output_printf(output, "... ustack: size %zu\n", sample->user_stack.size);
    if (sample_weight(sample))
        output_printf(output, "... weight: %" PRIu64 "\n", sample_weight(sample));
    if (sample_has(sample, PERF_SAMPLE_DATA_SRC))
        output_printf(output, " . data_src: 0x%" PRIx64 "\n", sample->data_source);
    if (sample_has(sample, PERF_SAMPLE_READ))
        print_words(output, "sample_read", sample->counters, swap);
    output_string(output, " ... event: ");
    escape_text(output, sample->event->name);
    output_char(output, '\n');
}

static void print_undecoded(const struct dump *dump, struct record record)
{
    struct extension extension = extension_of(record, dump->events->swap);
    const char *name = record_type_name(record.type);
    if (extension.version)
        output_printf(dump->output, "STINT_EXTENSION kind: %u\n", extension.kind);
    else
        output_printf(dump->output, "PERF_RECORD_%s%s\n", name ?: "UNKNOWN",
                      record_is_from_kernel(record.type) ? ": malformed" : "");
}

static void print_record(void *context, struct record record, uint64_t position)
{
    const struct dump *dump = context;
    struct output *output = dump->output;
    if (output->failure)
        return;
    output_printf(output, "\n%#" PRIx64 " [%#x]: event: %u\n", position, record.size, record.type);
    print_bytes(output, record);
    output_char(output, '\n');
    bool is_sample = record.type == PERF_RECORD_SAMPLE;
    const struct event_desc *event = is_sample ? event_table_identify(dump->events, record) : NULL;
    struct sample sample;
    struct side_record side;
    if (event && sample_decode(&sample, event, record)) {
        print_place(output, record, position, sample.cpu, sample.time);
        print_sample(output, &sample);
    } else if (!is_sample && record_is_from_kernel(record.type) &&
               side_record_decode(&side, dump->events, record)) {
        print_place(output, record, position, side.cpu, side.time);
        side_record_print(output, &side);
    } else {
        print_place(output, record, position, NO_CPU, 0);
        print_undecoded(dump, record);
    }
}

struct error *dump_print(struct recording *recording, struct output *output)
{
    struct dump dump = {&recording->info.events, output};
    AUTO_FREE uint64_t *samples = NULL;
    recording_tap(recording, (struct record_tap){print_record, &dump});
    CLEANUP(error_destroyp) struct error *error = census_take(recording, &samples);
    if (!error)
        record_counts_print(output, recording, samples);
    TRY(output_flush(output));
    return TAKE(error);
}
