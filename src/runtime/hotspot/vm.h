/* A JVM that stint has attached to, and what the files of this folder read from it. */
#pragma once

#include "runtime/hotspot/structs.h"
#include "runtime/stepping.h"

#define MOST_CODE_HEAPS 4
#define NO_BYTECODE (-1)

struct code_heap {
    struct interval addresses;
    uint64_t map; /* a byte for each segment */
    unsigned segment_bits;
};

struct vm {
    struct runtime_process *process;
    struct remote *memory;
    struct vm_layout layout;
    struct code_heap heaps[MOST_CODE_HEAPS];
    struct interval interpreter;
    uint64_t call_stub_return;
    struct code_names compiled, interpreted;
};

/* vm_u16, vm_u32 and vm_u64 read a member of an object; of none, for a static member. */
#define DEFINE_VM_READ(bits)                                                                       \
    static inline uint##bits##_t vm_u##bits(const struct vm *vm, uint64_t object,                  \
                                            enum vm_field field)                                   \
    {                                                                                              \
        return remote_u##bits(vm->memory, object + vm->layout.fields[field]);                      \
    }
DEFINE_VM_READ(16)
DEFINE_VM_READ(32)
DEFINE_VM_READ(64)

#define LONGEST_BLOB_NAME 48

/* A piece of generated code: a compiled method, or stubs. */
struct blob {
    uint64_t address;
    uint64_t code;       /* where its instructions begin */
    uint64_t entry;      /* where a call begins to build its frame */
    uint64_t framed;     /* where it has done so */
    uint64_t frame_size; /* with the return address; 0 if it has none, or does not say */
    uint64_t method;     /* 0 for stubs */
    char name[LONGEST_BLOB_NAME];
};

/* code.c */

/* False until the JVM has made its heaps and its interpreter. */
bool vm_find_heaps(struct vm *vm);
bool vm_has_code_at(const struct vm *vm, uint64_t address);
bool vm_find_blob(const struct vm *vm, uint64_t address, struct blob *blob);
/* A frame that waits to be deoptimised returns to a handler, and keeps its own address in a slot.
 */
uint64_t vm_original_address(const struct vm *vm, const struct blob *blob,
                             const struct foreign_frame *frame);
/* None if they cannot be read. */
void vm_name_code(struct vm *vm, const struct blob *blob, uint64_t address, bool is_return,
                  struct inlined_names *names);

/* methods.c */

/* Reads the JVM's packed numbers. */
struct packed_reader {
    const struct vm *vm;
    uint64_t address;
};

uint32_t packed_next(struct packed_reader *reader);
/* The index of the bytecode at this address, or NO_BYTECODE if that is not in the method. */
int32_t vm_bytecode_index(const struct vm *vm, uint64_t method, uint64_t address);
/* The number of its frame, or 0 if there is no such method. */
uint32_t vm_name_method(struct vm *vm, uint64_t method, int32_t bytecode);
uint32_t vm_name_stub(const struct vm *vm, const char *name);
