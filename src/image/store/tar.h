/* The tar format, as GNU tar writes it. */
#pragma once

#include "base/common.h"

#define TAR_BLOCK 512

enum tar_type {
    TAR_FILE = '0',
    TAR_SYMBOLIC_LINK = '2',
    TAR_LONG_TARGET = 'K', /* these three describe the member after them */
    TAR_LONG_NAME = 'L',
    TAR_ATTRIBUTES = 'x',
};

/* Numbers are octal text. */
struct tar_header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8];
    char type;
    char target[100], magic[8], owner_and_device[80], prefix[155], padding[12];
};

static inline unsigned tar_checksum(struct tar_header header)
{
    unsigned sum = 0;
    __builtin_memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const uint8_t *)&header)[i];
    return sum;
}
