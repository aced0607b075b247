#include "export/gzip.h"

#include <libdeflate.h>

#define GZIP_LEVEL 1

void output_gzip(struct output *output, struct bytes plain)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!compressor)
        memory_exhausted(plain.size);
    size_t room = libdeflate_gzip_compress_bound(compressor, plain.size);
    AUTO_FREE char *packed = xmalloc(room);
    output_bytes(output, packed,
                 libdeflate_gzip_compress(compressor, plain.data, plain.size, packed, room));
    libdeflate_free_compressor(compressor);
}
