/* Frames that are a name, and no address of code. */
#pragma once

#include "base/common.h"

/* A named frame stands in a sample as an address where no processor has code. It lies in the middle
 * of its slot, so that it may be stepped back like a return address. */
#define NAMED_FRAME_BASE (UINT64_C(0x7e57) << 48)
#define NAMED_FRAME_SLOT 16
#define MOST_NAMED_FRAMES (1u << 24)

static inline uint64_t named_frame_address(uint32_t number)
{
    return NAMED_FRAME_BASE + (uint64_t)number * NAMED_FRAME_SLOT + NAMED_FRAME_SLOT / 2;
}

static inline uint64_t named_frame_number(uint64_t address)
{
    return (address - NAMED_FRAME_BASE) / NAMED_FRAME_SLOT;
}

static inline bool is_named_frame(uint64_t address)
{
    return named_frame_number(address) < MOST_NAMED_FRAMES;
}
