/* Where one version of CPython has what a walk needs. BPF programs include this too. */
#pragma once

#include <linux/types.h>

#define PYTHON_LONGEST_NAME 512
#define PYTHON_LONGEST_PATH 2048
#define PYTHON_LONGEST_LINE_TABLE 28000

/* The `facts` of its heap_plan. The small members are offsets. */
struct python_layout {
    __u64 runtime, code_type; /* _PyRuntime and PyCode_Type */
    __u16 minor;
    __u16 first_interpreter, next_interpreter, first_thread;
    __u16 thread_id, thread_frame;
    /* In 3.11 and 3.12 a thread points at a record on the native stack, and that at the frame. */
    __u16 has_record, record_frame, record_previous;
    __u16 previous, code, position, owner; /* of a frame; it has no owner before 3.12 */
    __u16 frame_size;                      /* as far as it is read */
    __u16 name, qualified_name, file, first_line, line_table, bytecode; /* of a code object */
    __u16 ascii_text, other_text;                                       /* of a string */
};

struct python_text {
    __u16 size;  /* in bytes */
    __u16 width; /* of a character */
};

/* The `bytes` of its code_description. The name, the file and the line table follow each other. */
struct python_code {
    __u32 first_line;
    __u16 minor, table_size;
    struct python_text name, file;
    __u8 texts[PYTHON_LONGEST_NAME + PYTHON_LONGEST_PATH + PYTHON_LONGEST_LINE_TABLE];
};
