/* The fields that the probes of one run add so that a function's entries and exits can be paired.
 * Recordings hold them, so a released name or value never changes its meaning. */
#pragma once

/* Of enum call_site_flag. An event that has it and the next is paired by frame. */
#define CALL_FIELD_SITE "__site"
/* The stack pointer. With the bias added, if there is one, it is as it was on entry. */
#define CALL_FIELD_FRAME "__frame"
#define CALL_FIELD_BIAS "__bias"
/* In Go, a frame is known by its goroutine and its distance from the top of the stack. */
#define CALL_FIELD_GOROUTINE "__goroutine"
#define CALL_FIELD_STACK_TOP "__stack_top"
/* 1 where the function leaves by a jump to another, so that its result is not known yet. */
#define CALL_FIELD_TAIL_CALL "tail_call"

enum call_site_flag {
    CALL_SITE_STEPPED = 1,   /* the kernel single-steps its instruction, which costs more */
    CALL_SITE_LOOP = 2,      /* of an entry event: no entry, but a jump back to the entry */
    CALL_SITE_INSTANT = 4,   /* the entry is also the exit, and their samples come in any order */
    CALL_SITE_TAIL_CALL = 8, /* the call ends in one */
    CALL_SITE_UNTYPED = 16,  /* `ret` is a whole register, of which the result may be a part */
};
