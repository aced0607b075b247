#include "text/spans/lock_table.h"

#include "analysis/figure.h"
#include "base/escape.h"
#include "text/amount.h"

void lock_table_print(struct output *output, const struct profile_table *table,
                      const char *name_heading, size_t most, bool quiet)
{
    static const enum figure times[] = {FIGURE_TOTAL, FIGURE_MAX, FIGURE_AVERAGE};
    bool by_thread = table->query.keys.count == 1;
    if (!quiet)
        output_printf(output, "%10s %12s %12s %12s %12s   %s\n\n", "contended", "total wait",
                      "max wait", "avg wait", by_thread ? "pid" : "type", name_heading);
    for (size_t row = 0; row < table->entries.count && (!most || row < most); row++) {
        const struct entry *entry = &table->entries.items[row];
        output_unsigned(output, entry->durations->count, 10);
        for (size_t i = 0; i < ARRAY_SIZE(times); i++)
            print_duration(output, (double)figure_value(entry->durations, times[i]), AMOUNT_ALIGNED,
                           13);
        if (by_thread)
            output_signed(output, entry->labels[0].number, 13);
        else
            escape_text_padded(output, entry->labels[0].text, 13);
        output_string(output, "   ");
        escape_text(output, entry->labels[!by_thread].text);
        output_char(output, '\n');
    }
}
