#include "event/data_source.h"

#define UNAVAILABLE "N/A"

/* The parts of union perf_mem_data_src, as the first bit and the width. In most, the lowest bit
 * says that the processor does not tell. */
#define OPERATION 0, 5
#define OUTCOME 6, 2
#define LEVELS 8, 11
#define SNOOP 19, 5
#define LOCK 24, 2
#define TLB_OUTCOME 27, 2
#define TLB_LEVELS 29, 4
#define LEVEL_NUMBER 33, 4
#define REMOTE 37, 1
#define MORE_SNOOP 38, 2
#define BLOCK 41, 2
#define HOPS 43, 3

#define LEVEL_NUMBER_UNAVAILABLE 15

static const char *const outcomes[] = {"", " hit", " miss", " hit"};

static unsigned part(uint64_t source, unsigned first, unsigned width)
{
    return (unsigned)(source >> first) & ((1u << width) - 1);
}

static void print_any_of(struct output *output, unsigned bits, const char *const *names)
{
    output_string(output, bits ? "" : UNAVAILABLE);
    for (; bits; bits &= bits - 1) {
        output_string(output, names[__builtin_ctz(bits)]);
        output_string(output, bits & (bits - 1) ? " or " : "");
    }
}

void data_source_print_operation(struct output *output, uint64_t source)
{
    static const char *const names[] = {UNAVAILABLE, "LOAD", "STORE", "PFETCH", "EXEC"};
    unsigned bits = part(source, OPERATION);
    output_string(output, bits ? names[__builtin_ctz(bits)] : "No");
}

/* The newer of the two ways to give a level. */
static void print_numbered_level(struct output *output, uint64_t source)
{
    static const char *const names[LEVEL_NUMBER_UNAVAILABLE] = {
        "",    "L1",       "L2",  "L3",  "L4",        "L2 MHB",  "Memory-side Cache",
        "L0",  "Uncached", "CXL", "I/O", "Any cache", "LFB/MAB", "RAM",
        "PMEM"};
    static const char *const distances[] = {"", "core, same node ", "node, same socket ",
                                            "socket, same board ", "board "};
    unsigned hops = part(source, HOPS);
    output_string(output, part(source, REMOTE) ? "Remote " : "");
    output_string(output, hops < ARRAY_SIZE(distances) ? distances[hops] : "");
    output_string(output, names[part(source, LEVEL_NUMBER)]);
}

void data_source_print_level(struct output *output, uint64_t source)
{
    static const char *const names[] = {"L1",
                                        "LFB/MAB",
                                        "L2",
                                        "L3",
                                        "Local RAM",
                                        "Remote RAM (1 hop)",
                                        "Remote RAM (2 hops)",
                                        "Remote Cache (1 hop)",
                                        "Remote Cache (2 hops)",
                                        "I/O",
                                        "Uncached"};
    unsigned number = part(source, LEVEL_NUMBER);
    bool is_numbered = number && number != LEVEL_NUMBER_UNAVAILABLE;
    if (is_numbered)
        print_numbered_level(output, source);
    else
        print_any_of(output, part(source, LEVELS), names);
    if (is_numbered || part(source, LEVELS))
        output_string(output, outcomes[part(source, OUTCOME)]);
}

void data_source_print_snoop(struct output *output, uint64_t source)
{
    static const char *const names[] = {UNAVAILABLE, "None", "Hit", "Miss", "HitM", "Fwd", "Peer"};
    print_any_of(output, part(source, SNOOP) | part(source, MORE_SNOOP) << 5, names);
}

void data_source_print_tlb(struct output *output, uint64_t source)
{
    static const char *const names[] = {"L1", "L2", "Walker", "Fault"};
    print_any_of(output, part(source, TLB_LEVELS), names);
    output_string(output, outcomes[part(source, TLB_OUTCOME)]);
}

void data_source_print_lock(struct output *output, uint64_t source)
{
    static const char *const names[] = {"No", UNAVAILABLE, "Yes", UNAVAILABLE};
    output_string(output, names[part(source, LOCK)]);
}

void data_source_print_block(struct output *output, uint64_t source)
{
    static const char *const names[] = {" N/A", " Data", " Addr", " Data Addr"};
    output_string(output, names[part(source, BLOCK)]);
}

void data_source_print(struct output *output, uint64_t source)
{
    static const struct {
        const char *title;
        data_source_printer *print;
    } parts[] = {
        {"|OP ", data_source_print_operation}, {"|LVL ", data_source_print_level},
        {"|SNP ", data_source_print_snoop},    {"|TLB ", data_source_print_tlb},
        {"|LCK ", data_source_print_lock},     {"|BLK ", data_source_print_block},
    };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        output_string(output, parts[i].title);
        parts[i].print(output, source);
    }
}
