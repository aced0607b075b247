#include "image/elf/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include "base/output.h"
#include "base/parse.h"

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
#define MOST_XZ_MEMORY ((uint64_t)256 << 20)
#define XZ_STEP 65536
/* Real DWARF shrinks about fourfold. */
#define MOST_RATIO 1000
#define MOST_SECTION_SIZE ((uint64_t)16 << 30)

bool decompress_xz(struct bytes input, size_t limit, struct mapped_file *output)
{
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    AUTO_OUTPUT struct output result = OUTPUT_MEMORY;
    lzma_ret state = lzma_stream_decoder(&stream, MOST_XZ_MEMORY, 0);
    stream.next_in = input.data;
    stream.avail_in = input.size;
    while (state == LZMA_OK && result.size <= limit) {
        stream.next_out = (uint8_t *)output_reserve(&result, XZ_STEP);
        stream.avail_out = XZ_STEP;
        state = lzma_code(&stream, LZMA_FINISH);
        result.size += XZ_STEP - stream.avail_out;
    }
    if (state != LZMA_STREAM_END || result.size > limit)
        return false;
    size_t size = result.size;
    *output =
        (struct mapped_file){{(uint8_t *)output_take_string(&result), size}, CONTENTS_ALLOCATED};
    return true;
}

bool packed_section_of(const struct elf_file *file, const struct elf_section *section,
                       struct packed_section *packed)
{
    struct cursor cursor = elf_cursor(file, section->bytes);
    *packed = (struct packed_section){.packing = PACKING_NONE, .size = section->bytes.size};
    if (section->flags & SHF_COMPRESSED) {
        uint32_t method = cursor_u32(&cursor);
        cursor_take(&cursor, file->wide ? 4 : 0);
        packed->size = elf_word(file, &cursor);
        elf_word(file, &cursor);
        if (method != ELFCOMPRESS_ZLIB && method != COMPRESSION_ZSTD)
            return false;
        packed->packing = method == ELFCOMPRESS_ZLIB ? PACKING_ZLIB : PACKING_ZSTD;
    } else if (after_prefix(section->name, ".zdebug")) {
        /* "ZLIB" and a big-endian size. */
        cursor.swap = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
        cursor_take(&cursor, 4);
        packed->size = cursor_u64(&cursor);
        packed->packing = PACKING_ZLIB;
    }
    packed->bytes = (struct bytes){cursor.at, cursor_left(&cursor)};
    return !cursor.failed && packed->size <= MOST_SECTION_SIZE &&
           packed->size / MOST_RATIO <= packed->bytes.size;
}

bool packed_section_unpack(const struct packed_section *packed, uint8_t *output)
{
    struct bytes input = packed->bytes;
    if (packed->packing == PACKING_NONE) {
        memcpy(output, input.data, input.size);
        return true;
    }
    if (packed->packing == PACKING_ZSTD)
        return ZSTD_decompress(output, packed->size, input.data, input.size) == packed->size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool whole = decompressor && !libdeflate_zlib_decompress(decompressor, input.data, input.size,
                                                             output, packed->size, NULL);
    libdeflate_free_decompressor(decompressor);
    return whole;
}
