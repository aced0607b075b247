/* The input is an archive, and then the tar file inside one, since no fuzzer gets past bzip2's
 * checksums. */
#include <bzlib.h>

#include "fuzz.h"
#include "image/store/archive.h"

static void read_archive(struct bytes archive)
{
    CLEANUP(archive_reader_destroyp) struct archive_reader *reader = NULL;
    CLEANUP(mapped_file_deinit) struct mapped_file member = {0};
    if (!error_discard(archive_reader_create(archive, "input", &reader)) &&
        archive_reader_find(reader, &(struct build_id){2, {0xab, 0xcd}}, "elf", &member))
        free(xmemdup(member.bytes.data, member.bytes.size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_archive((struct bytes){data, size});
    unsigned room = (unsigned)size * 2 + 1024;
    AUTO_FREE char *packed = xmalloc(room);
    if (BZ2_bzBuffToBuffCompress(packed, &room, (char *)data, (unsigned)size, 1, 0, 0) == BZ_OK)
        read_archive((struct bytes){(uint8_t *)packed, room});
    return 0;
}
