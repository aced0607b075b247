/* What a memory sample's PERF_SAMPLE_DATA_SRC says, in the words that perf's readers know. */
#pragma once

#include "base/output.h"

typedef void data_source_printer(struct output *output, uint64_t source);

data_source_printer data_source_print_operation; /* LOAD */
data_source_printer data_source_print_level;     /* L3 hit */
data_source_printer data_source_print_snoop;     /* HitM */
data_source_printer data_source_print_tlb;       /* L1 or L2 hit */
data_source_printer data_source_print_lock;      /* Yes */
data_source_printer data_source_print_block;     /* Data; each word follows a blank */
/* All of them: |OP LOAD|LVL L3 hit|... */
data_source_printer data_source_print;
