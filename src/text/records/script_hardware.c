#include "text/records/script_hardware.h"

#include "base/escape.h"
#include "event/branch.h"
#include "event/data_source.h"
#include "pipeline/stacks/frames.h"
#include "pipeline/workers/addresses.h"

#define NUMBER_WIDTH 16
#define BRANCH_TYPE_EXTENDED 15

static void print_name(struct output *output, const char *name, uint64_t offset, bool with_offset)
{
    escape_text(output, name ?: "[unknown]");
    if (name && with_offset) {
        output_string(output, "+0x");
        output_hex(output, offset, 0);
    }
}

static void print_object(struct output *output, const struct image *image)
{
    output_char(output, '(');
    escape_text(output, image ? image_key_of(image)->path : "[unknown]");
    output_char(output, ')');
}

static bool is_page_fault(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                                attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* As in perf, only the address of a page fault is named. */
static void print_address(struct worker *worker, const struct sample *sample, unsigned fields)
{
    struct output *output = &worker->output;
    output_hex(output, sample->addr, NUMBER_WIDTH);
    if (!is_page_fault(&sample->event->attr) || !(fields & (SHOW_SYM | SHOW_DSO)))
        return;
    struct data_place place = worker_locate_data(worker, sample, sample->addr, fields & SHOW_SYM);
    if (fields & SHOW_SYM) {
        output_char(output, ' ');
        print_name(output, place.name, place.offset, fields & SHOW_SYMOFF);
    }
    if (fields & SHOW_DSO) {
        output_char(output, ' ');
        print_object(output, place.image);
    }
}

static void print_source(struct output *output, uint64_t source)
{
    output_hex(output, source, NUMBER_WIDTH);
    output_char(output, ' ');
    data_source_print(output, source);
}

void script_print_access(struct worker *worker, const struct sample *sample, unsigned fields)
{
    struct output *output = &worker->output;
    if (fields & SHOW_ADDR)
        print_address(worker, sample, fields);
    if (sample->event != sample->layout)
        return;
    if (fields & SHOW_DATA_SRC)
        print_source(output, sample->data_source);
    if (fields & SHOW_WEIGHT)
        output_unsigned(output, sample->weight, NUMBER_WIDTH);
    if (fields & SHOW_INS_LAT)
        output_unsigned(output, sample->instruction_latency, NUMBER_WIDTH);
    if (fields & SHOW_RETIRE_LAT)
        output_unsigned(output, sample->retire_latency, NUMBER_WIDTH);
}

/* `fields` has one of BRANCH_FIELDS. */
static void print_end(struct worker *worker, const struct sample *sample, unsigned fields,
                      uint64_t address)
{
    struct output *output = &worker->output;
    const struct location *location =
        fields & (SHOW_BRSTACKSYM | SHOW_BRSTACKOFF | SHOW_DSO)
            ? catalog_location(worker->catalog, worker_locate_code(worker, sample, address))
            : &(const struct location){.offset = address};
    if (fields & SHOW_BRSTACKSYM) {
        struct frame frame = location_function(location);
        print_name(output, frame.function, location->offset - frame.start, true);
    } else {
        output_string(output, "0x");
        output_hex(output, fields & SHOW_BRSTACKOFF ? location->offset : address, 0);
    }
    if (fields & SHOW_DSO)
        print_object(output, location->image);
}

static const char *branch_type(uint64_t flags)
{
    static const char *const types[BRANCH_TYPE_EXTENDED] = {
        "",       "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",  "SYSCALL",
        "SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX"};
    static const char *const extended[16] = {"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
                                             "ARCH_2",     "ARCH_3",     "ARCH_4",     "ARCH_5"};
    unsigned type = flags >> 20 & 15;
    return type < BRANCH_TYPE_EXTENDED ? types[type] : extended[flags >> 26 & 15] ?: "";
}

static void print_flags(struct output *output, uint64_t flags)
{
    char letters[] = "/-/-/-/";
    letters[1] = flags & BRANCH_PREDICTED ? 'P' : flags & BRANCH_MISPREDICTED ? 'M' : '-';
    letters[3] = flags & BRANCH_IN_TRANSACTION ? 'X' : '-';
    letters[5] = flags & BRANCH_ABORTED ? 'A' : '-';
    output_string(output, letters);
    output_unsigned(output, branch_cycles(flags), 0);
    output_char(output, '/');
    output_string(output, branch_type(flags));
    output_char(output, ' ');
}

void script_print_branches(struct worker *worker, const struct sample *sample, unsigned fields)
{
    struct output *output = &worker->output;
    unsigned form = fields & SHOW_BRSTACK      ? SHOW_BRSTACK
                    : fields & SHOW_BRSTACKSYM ? SHOW_BRSTACKSYM
                                               : SHOW_BRSTACKOFF;
    for (size_t i = 0; i < sample_branch_count(sample); i++) {
        struct branch_record branch = sample_branch(sample, i);
        /* perf runs the first name into the field before it. */
        output_string(output, form != SHOW_BRSTACKSYM || !i ? " " : "");
        print_end(worker, sample, form | (fields & SHOW_DSO), branch.from);
        output_char(output, '/');
        print_end(worker, sample, form | (fields & SHOW_DSO), branch.to);
        print_flags(output, branch.flags);
    }
}
