/* The sort keys that read the fields of sample_fields.h. */
#include "analysis/profile/sample_fields.h"
#include "analysis/profile/sort_key.h"
#include "event/branch.h"
#include "event/data_source.h"

static uint64_t number_of(const struct label_source *source)
{
    return profile_field_number(source->profile, source->row, source->field);
}

static struct label number_label(const struct label_source *source)
{
    return (struct label){label_of_field(source).text, (int64_t)number_of(source)};
}

static struct label time_label(const struct label_source *source)
{
    uint64_t time = number_of(source);
    bool is_fine = source->profile->times_in_nanoseconds || source->profile->time_quantum % 1000;
    AUTO_FREE char *text = xasprintf("%" PRIu64 ".%0*" PRIu64, time / NS_PER_SECOND,
                                     is_fine ? 9 : 6, time % NS_PER_SECOND / (is_fine ? 1 : 1000));
    return (struct label){label_of_text(source, text).text, (int64_t)time};
}

/* The label that a key of frames gives to the location in the field. */
static struct label label_there(const struct label_source *source, bool is_innermost,
                                struct label (*label)(const struct label_source *source))
{
    size_t count;
    const struct frame_id *frames = frame_table_expand(
        source->frames, (struct location_id){(uint32_t)number_of(source)}, &count);
    struct label_source there = *source;
    there.frame = frames[is_innermost ? 0 : count - 1];
    return label(&there);
}

static struct label end_object_label(const struct label_source *source)
{
    return label_there(source, false, label_of_object);
}

static struct label end_symbol_label(const struct label_source *source)
{
    return label_there(source, false, label_of_symbol);
}

static struct label end_line_label(const struct label_source *source)
{
    return label_there(source, true, label_of_line);
}

static struct label mispredicted_label(const struct label_source *source)
{
    uint64_t flags = number_of(source);
    return label_of_text(source, flags & BRANCH_PREDICTED      ? "N"
                                 : flags & BRANCH_MISPREDICTED ? "Y"
                                                               : "N/A");
}

static struct label transaction_label(const struct label_source *source)
{
    return label_of_text(source, number_of(source) & BRANCH_IN_TRANSACTION ? "T" : ".");
}

static struct label abort_label(const struct label_source *source)
{
    return label_of_text(source, number_of(source) & BRANCH_ABORTED ? "A" : ".");
}

static struct label cycles_label(const struct label_source *source)
{
    unsigned cycles = branch_cycles(number_of(source));
    AUTO_FREE char *text = xasprintf("%u", cycles);
    return (struct label){label_of_text(source, cycles ? text : "-").text, cycles};
}

static struct label access_label(const struct label_source *source, data_source_printer *print)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    print(&text, number_of(source));
    const char *words = output_as_string(&text);
    return label_of_text(source, words + (*words == ' '));
}

static struct label operation_label(const struct label_source *source)
{
    return access_label(source, data_source_print_operation);
}

static struct label level_label(const struct label_source *source)
{
    return access_label(source, data_source_print_level);
}

static struct label snoop_label(const struct label_source *source)
{
    return access_label(source, data_source_print_snoop);
}

static struct label tlb_label(const struct label_source *source)
{
    return access_label(source, data_source_print_tlb);
}

static struct label lock_label(const struct label_source *source)
{
    return access_label(source, data_source_print_lock);
}

static struct label block_label(const struct label_source *source)
{
    return access_label(source, data_source_print_block);
}

#define KEY(name, heading, ...)                                                                    \
    {                                                                                              \
        name, heading, name, __VA_ARGS__                                                           \
    }
#define COST(name, heading, field)                                                                 \
    KEY(name, heading, LABEL_QUANTITY, number_label, field, .is_summed = true),                    \
        KEY("local_" name, "Local " heading, LABEL_QUANTITY, number_label, field)

const struct sort_key sample_keys[] = {
    {"time", "Time", "time_ns", LABEL_QUANTITY, time_label, FIELD_TIME},
    KEY("time_ns", "Time", LABEL_QUANTITY, time_label, FIELD_TIME),
    KEY("cgroup", "Cgroup", LABEL_TEXT, label_of_field, FIELD_CGROUP),
    KEY("parent", "Parent symbol", LABEL_TEXT, label_of_field, FIELD_PARENT),
    KEY("parallelism", "Parallelism", LABEL_QUANTITY, number_label, FIELD_PARALLELISM),

    COST("weight", "Weight", FIELD_WEIGHT),
    COST("ins_lat", "INSTR Latency", FIELD_INSTRUCTION_LATENCY),
    COST("retire_lat", "Retire Latency", FIELD_RETIRE_LATENCY),
    COST("p_stage_cyc", "Retire Latency", FIELD_RETIRE_LATENCY),
    KEY("op", "Operation", LABEL_TEXT, operation_label, FIELD_DATA_SOURCE),
    KEY("mem", "Memory access", LABEL_TEXT, level_label, FIELD_DATA_SOURCE),
    KEY("snoop", "Snoop", LABEL_TEXT, snoop_label, FIELD_DATA_SOURCE),
    KEY("tlb", "TLB access", LABEL_TEXT, tlb_label, FIELD_DATA_SOURCE),
    KEY("locked", "Locked", LABEL_TEXT, lock_label, FIELD_DATA_SOURCE),
    KEY("blocked", "Blocked", LABEL_TEXT, block_label, FIELD_DATA_SOURCE),
    KEY("symbol_daddr", "Data Symbol", LABEL_TEXT, label_of_field, FIELD_DATA_SYMBOL),
    KEY("dso_daddr", "Data Object", LABEL_TEXT, label_of_field, FIELD_DATA_OBJECT),
    KEY("dcacheline", "Data Cacheline", LABEL_TEXT, label_of_field, FIELD_CACHE_LINE),
    KEY("phys_daddr", "Data Physical Address", LABEL_TEXT, label_of_field, FIELD_PHYSICAL_ADDRESS),

    KEY("dso_from", "Source Shared Object", LABEL_TEXT, end_object_label, FIELD_BRANCH_FROM),
    KEY("dso_to", "Target Shared Object", LABEL_TEXT, end_object_label, FIELD_BRANCH_TO),
    KEY("symbol_from", "Source Symbol", LABEL_SYMBOL, end_symbol_label, FIELD_BRANCH_FROM),
    KEY("symbol_to", "Target Symbol", LABEL_SYMBOL, end_symbol_label, FIELD_BRANCH_TO),
    KEY("srcline_from", "From Source:Line", LABEL_TEXT, end_line_label, FIELD_BRANCH_FROM,
        .needs_lines = true),
    KEY("srcline_to", "To Source:Line", LABEL_TEXT, end_line_label, FIELD_BRANCH_TO,
        .needs_lines = true),
    KEY("mispredict", "Branch Mispredicted", LABEL_TEXT, mispredicted_label, FIELD_BRANCH_FLAGS),
    KEY("in_tx", "Branch in transaction", LABEL_TEXT, transaction_label, FIELD_BRANCH_FLAGS),
    KEY("abort", "Transaction abort", LABEL_TEXT, abort_label, FIELD_BRANCH_FLAGS),
    KEY("cycles", "Basic Block Cycles", LABEL_QUANTITY, cycles_label, FIELD_BRANCH_FLAGS),
    {0},
};
