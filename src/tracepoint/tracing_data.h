/* What the reader and the writer of perf's tracing data agree on. Private to this folder. */
#pragma once

#define TRACING_DATA_MAGIC "\x17\x08\x44tracing"
/* This machine's byte order, as tracing data states it. */
#define TRACING_DATA_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
