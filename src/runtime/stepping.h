/* What the runtimes with frames on the native stack have in common. */
#pragma once

#include "event/named_frame.h"
#include "runtime/runtime.h"
#include "unwind/frame.h"

#define STACK_WORD UINT64_C(8)
#define MOST_INLINED 64

/* The numbers of the functions at one address of code, the innermost first. */
struct inlined_names {
    uint32_t count;
    uint32_t numbers[MOST_INLINED];
};

struct address_key {
    uint64_t address;
    uint64_t code; /* tells apart all the code that is ever at that address */
};

struct cached_names {
    struct address_key key;
    uint32_t first, count;
};

/* A zeroed one is empty. It starts again when it has grown large. */
struct code_names {
    TABLE(struct cached_names) entries;
    VECTOR(uint32_t) numbers;
};

bool code_names_find(const struct code_names *cache, struct address_key key,
                     struct inlined_names *names);
void code_names_add(struct code_names *cache, struct address_key key,
                    const struct inlined_names *names);
void code_names_deinit(struct code_names *cache);

/* 0 outside the copy. */
static inline uint64_t frame_word(const struct foreign_frame *frame, uint64_t address)
{
    uint64_t word;
    return stack_read(frame->stack, address, &word) ? word : 0;
}

/* Says that these functions run in the frame. */
void frame_add_names(const struct foreign_frame *frame, const struct inlined_names *names,
                     placed_frames *frames);
/* Steps to the return address in this slot, with this frame pointer. */
enum foreign_step frame_return(struct foreign_frame *frame, uint64_t slot, uint64_t fp);
/* Steps by the frame pointer. */
enum foreign_step frame_leave(struct foreign_frame *frame);
/* Whether the address lies in code, right after a call. */
bool frame_may_return_to(const struct foreign_frame *frame, struct remote *memory,
                         uint64_t address);
