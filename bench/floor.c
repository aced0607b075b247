/* The least that any reader has to do: on one thread, touch every record of a perf.data file, and
 * with "hash" also hash all of each one that is smaller than a stack copy.
 * Usage: floor FILE [hash] */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define DATA_SECTION_AT 40
#define LARGEST_HASHED 4096

int main(int argc, char **argv)
{
    static uint8_t buffer[256 << 10];
    uint64_t data[2], sum = 0;
    int fd = argc > 1 ? open(argv[1], O_RDONLY) : -1;
    if (fd < 0 || pread(fd, data, sizeof data, DATA_SECTION_AT) != sizeof data)
        return 1;
    for (uint64_t position = data[0], end = data[0] + data[1]; position < end;) {
        size_t wanted = end - position < sizeof buffer ? end - position : sizeof buffer, at = 0;
        ssize_t loaded = pread(fd, buffer, wanted, (off_t)position);
        for (uint16_t size; (ssize_t)at + 8 <= loaded; at += size) {
            memcpy(&size, buffer + at + 6, sizeof size);
            if (!size || (ssize_t)(at + size) > loaded)
                break;
            sum += argc > 2 && size < LARGEST_HASHED ? XXH3_64bits(buffer + at, size) : buffer[at];
        }
        if (!at)
            return 1;
        position += at;
    }
    printf("%llx\n", (unsigned long long)sum);
    return 0;
}
