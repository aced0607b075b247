#include "text/description.h"

enum field_style {
    FIELD_DECIMAL,
    FIELD_HEX,
    FIELD_SAMPLE_TYPE,
    FIELD_READ_FORMAT,
    FIELD_BRANCH_TYPE,
};

/* The names of the bits, from the lowest, each ending in a blank. */
static const char *const bit_names[] = {
    [FIELD_SAMPLE_TYPE] =
        "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK "
        "REGS_USER STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR "
        "PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT ",
    [FIELD_READ_FORMAT] = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST ",
    [FIELD_BRANCH_TYPE] =
        "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND "
        "CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE "
        "COUNTERS ",
};

static void print_bits(struct output *output, uint64_t value, const char *names)
{
    const char *separator = "";
    for (uint64_t bit = 1; *names; bit <<= 1) {
        int length = (int)strcspn(names, " ");
        if (value & bit) {
            output_printf(output, "%s%.*s", separator, length, names);
            separator = "|";
        }
        value &= ~bit;
        names += length + 1;
    }
    if (value)
        output_printf(output, "%s%#" PRIx64, separator, value);
}

#define PLAIN(name)                                                                                \
    {                                                                                              \
#name, (uint64_t)attr->name, FIELD_DECIMAL                                                 \
    }

void attr_print(struct output *output, const struct perf_event_attr *attr, const char *assign)
{
    const struct {
        const char *name;
        uint64_t value;
        enum field_style style;
    } fields[] = {
        PLAIN(type),
        PLAIN(size),
        {"config", attr->config, FIELD_HEX},
        {"{ sample_period, sample_freq }", attr->sample_period, FIELD_DECIMAL},
        {"sample_type", attr->sample_type, FIELD_SAMPLE_TYPE},
        {"read_format", attr->read_format, FIELD_READ_FORMAT},
        PLAIN(disabled),
        PLAIN(inherit),
        PLAIN(pinned),
        PLAIN(exclusive),
        PLAIN(exclude_user),
        PLAIN(exclude_kernel),
        PLAIN(exclude_hv),
        PLAIN(exclude_idle),
        PLAIN(mmap),
        PLAIN(comm),
        PLAIN(freq),
        PLAIN(inherit_stat),
        PLAIN(enable_on_exec),
        PLAIN(task),
        PLAIN(watermark),
        PLAIN(precise_ip),
        PLAIN(mmap_data),
        PLAIN(sample_id_all),
        PLAIN(exclude_host),
        PLAIN(exclude_guest),
        PLAIN(exclude_callchain_kernel),
        PLAIN(exclude_callchain_user),
        PLAIN(mmap2),
        PLAIN(comm_exec),
        PLAIN(use_clockid),
        PLAIN(context_switch),
        PLAIN(write_backward),
        PLAIN(namespaces),
        PLAIN(ksymbol),
        PLAIN(bpf_event),
        PLAIN(aux_output),
        PLAIN(cgroup),
        PLAIN(text_poke),
        PLAIN(build_id),
        {"{ wakeup_events, wakeup_watermark }", attr->wakeup_events, FIELD_DECIMAL},
        PLAIN(bp_type),
        {"{ bp_addr, config1 }", attr->config1, FIELD_HEX},
        {"{ bp_len, config2 }", attr->config2, FIELD_HEX},
        {"branch_sample_type", attr->branch_sample_type, FIELD_BRANCH_TYPE},
        {"sample_regs_user", attr->sample_regs_user, FIELD_HEX},
        PLAIN(sample_stack_user),
        PLAIN(clockid),
        {"sample_regs_intr", attr->sample_regs_intr, FIELD_HEX},
        PLAIN(aux_watermark),
        PLAIN(sample_max_stack),
        PLAIN(aux_sample_size),
    };
    const char *separator = "";
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (!fields[i].value)
            continue;
        output_printf(output, "%s%s%s", separator, fields[i].name, assign);
        separator = ", ";
        if (fields[i].style == FIELD_DECIMAL)
            output_unsigned(output, fields[i].value, 0);
        else if (fields[i].style == FIELD_HEX)
            output_printf(output, "%#" PRIx64, fields[i].value);
        else
            print_bits(output, fields[i].value, bit_names[fields[i].style]);
    }
}
