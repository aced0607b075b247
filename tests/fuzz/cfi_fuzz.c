/* The input is an ELF file, its own debug file, and the stack too. */
#include "fuzz.h"
#include "unwind/unwind.h"

enum {
    STACK_ADDRESS = 0x1000,
    MOST_FRAMES = 16,
    MOST_STARTS = 64
};

static struct bytes same_file(void *file)
{
    return *(struct bytes *)file;
}

/* The file is mapped all over the lower half of memory, so that many words lead somewhere. */
static struct unwind_code find_code(void *module, uint64_t address)
{
    if (address >> 63)
        return (struct unwind_code){address & 1 ? UNWIND_CODE_JIT : UNWIND_CODE_NONE};
    return (struct unwind_code){UNWIND_CODE_MODULE, module, address % 4096};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        enum arch arch;
        unsigned instruction_pointer;
    } machines[] = {{ARCH_X86_64, 8}, {ARCH_I386, 8}, {ARCH_ARM64, 32}};
    struct bytes file = {data, size};
    struct unwind_module *module = unwind_module_create(file, same_file, &file);
    struct unwinder *unwinder = unwinder_create();
    for (uint64_t start = 0; start < size; start += size / MOST_STARTS + 1) {
        unwind_frame_pointer_use(module, start);
        for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
            uint64_t registers[64], addresses[MOST_FRAMES];
            for (size_t number = 0; number < ARRAY_SIZE(registers); number++)
                registers[number] = STACK_ADDRESS;
            registers[machines[i].instruction_pointer] = start;
            struct unwind_request request = {machines[i].arch, UINT64_MAX,       registers, file,
                                             find_code,        .context = module};
            size_t count;
            unwinder_walk(unwinder, &request, addresses, MOST_FRAMES, &count);
            FUZZ_REQUIRE(count >= 1 && count <= MOST_FRAMES && addresses[0] == start);
        }
    }
    unwinder_destroy(unwinder);
    unwind_module_destroy(module);
    return 0;
}
