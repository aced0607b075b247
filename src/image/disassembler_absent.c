#include "image/disassembler.h"

struct error *disassembler_create(UNUSED enum arch arch, UNUSED bool intel,
                                  UNUSED struct disassembler **disassembler)
{
    return error_create("this stint was built without Capstone; install libcapstone-dev and build "
                        "with -Dcapstone=enabled");
}

void disassembler_destroy(UNUSED struct disassembler *disassembler)
{
}

struct decoded disassembler_decode(UNUSED struct disassembler *disassembler, struct bytes bytes,
                                   UNUSED uint64_t address)
{
    return (struct decoded){bytes.size};
}

struct step disassembler_step(UNUSED struct disassembler *disassembler, struct bytes bytes,
                              uint64_t address)
{
    return (struct step){.address = address, .size = (unsigned)bytes.size};
}
