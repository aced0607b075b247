/* The tables in which a JVM says where its own structures have their members. */
#pragma once

#include "runtime/runtime.h"

/* X(name, type, member). The value is an offset, the address of a static member, or for a row
 * without a member the size of the type. */
#define VM_COMMON_FIELDS(X)                                                                        \
    X(VERSION, "Abstract_VM_Version", "_vm_major_version")                                         \
    X(HEAPS, "CodeCache", "_heaps")                                                                \
    X(INTERPRETER, "AbstractInterpreter", "_code")                                                 \
    X(QUEUE_START, "StubQueue", "_stub_buffer")                                                    \
    X(QUEUE_SIZE, "StubQueue", "_buffer_limit")                                                    \
    X(CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address")                               \
    X(ARRAY_LENGTH, "GrowableArrayBase", "_len")                                                   \
    X(ARRAY_ITEMS, "GrowableArray<int>", "_data")                                                  \
    X(HEAP_MEMORY, "CodeHeap", "_memory")                                                          \
    X(HEAP_MAP, "CodeHeap", "_segmap")                                                             \
    X(HEAP_SEGMENT_BITS, "CodeHeap", "_log2_segment_size")                                         \
    X(SPACE_LOW, "VirtualSpace", "_low_boundary")                                                  \
    X(SPACE_HIGH, "VirtualSpace", "_high_boundary")                                                \
    X(BLOCK_SIZE, "HeapBlock", "")                                                                 \
    X(BLOCK_IS_USED, "HeapBlock::Header", "_used")                                                 \
    X(BLOB_NAME, "CodeBlob", "_name")                                                              \
    X(BLOB_SIZE, "CodeBlob", "_size")                                                              \
    X(BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset")                                   \
    X(BLOB_FRAME_WORDS, "CodeBlob", "_frame_size")                                                 \
    X(COMPILED_ID, "nmethod", "_compile_id")                                                       \
    X(COMPILED_ORIGINAL_PC, "nmethod", "_orig_pc_offset")                                          \
    X(COMPILED_POINTS, "nmethod", "_scopes_pcs_offset")                                            \
    X(POINT_SIZE, "PcDesc", "")                                                                    \
    X(POINT_OFFSET, "PcDesc", "_pc_offset")                                                        \
    X(POINT_SCOPE, "PcDesc", "_scope_decode_offset")                                               \
    X(METHOD_CONSTANT_PART, "Method", "_constMethod")                                              \
    X(CONSTANT_PART_SIZE, "ConstMethod", "")                                                       \
    X(METHOD_POOL, "ConstMethod", "_constants")                                                    \
    X(METHOD_CODE_SIZE, "ConstMethod", "_code_size")                                               \
    X(METHOD_NAME, "ConstMethod", "_name_index")                                                   \
    X(POOL_SIZE, "ConstantPool", "")                                                               \
    X(POOL_CLASS, "ConstantPool", "_pool_holder")                                                  \
    X(POOL_SOURCE_FILE, "ConstantPool", "_source_file_name_index")                                 \
    X(CLASS_NAME, "Klass", "_name")                                                                \
    X(SYMBOL_LENGTH, "Symbol", "_length")                                                          \
    X(SYMBOL_TEXT, "Symbol", "_body")                                                              \
    X(METHOD_FLAGS, "ConstMethod", "_flags")                                                       \
    X(COMPILED_METHOD, "CompiledMethod", "_method")

/* Up to JDK 22, where all of a compiled method is in its blob. */
#define VM_OLDER_FIELDS(X)                                                                         \
    X(BLOB_CODE, "CodeBlob", "_code_begin")                                                        \
    X(COMPILED_ENTRY, "nmethod", "_verified_entry_point")                                          \
    X(COMPILED_DEOPT, "CompiledMethod", "_deopt_handler_begin")                                    \
    X(COMPILED_HANDLE_DEOPT, "CompiledMethod", "_deopt_mh_handler_begin")                          \
    X(COMPILED_POINTS_END, "nmethod", "_dependencies_offset")                                      \
    X(COMPILED_SCOPES, "CompiledMethod", "_scopes_data_begin")                                     \
    X(COMPILED_METHODS, "nmethod", "_metadata_offset")

/* In JDK 25. */
#define VM_NEWER_FIELDS(X)                                                                         \
    X(BLOB_CODE_OFFSET, "CodeBlob", "_code_offset")                                                \
    X(BLOB_MUTABLE_PART, "CodeBlob", "_mutable_data")                                              \
    X(BLOB_RELOCATIONS_SIZE, "CodeBlob", "_relocation_size")                                       \
    X(COMPILED_ENTRY_OFFSET, "nmethod", "_verified_entry_offset")                                  \
    X(COMPILED_DEOPT_OFFSET, "nmethod", "_deopt_handler_offset")                                   \
    X(COMPILED_HANDLE_DEOPT_OFFSET, "nmethod", "_deopt_mh_handler_offset")                         \
    X(COMPILED_IMMUTABLE_PART, "nmethod", "_immutable_data")                                       \
    X(COMPILED_SCOPES_OFFSET, "nmethod", "_scopes_data_offset")

enum vm_field {
#define X(name, type, member) VM_##name,
    VM_COMMON_FIELDS(X)
    VM_OLDER_FIELDS(X) VM_NEWER_FIELDS(X)
#undef X
        VM_FIELD_COUNT
};

#define VM_EXPORT_COUNT 11
#define NEWER_VM_VERSION 25

/* The `facts` of libjvm: the addresses of the variables that describe its tables. */
struct vm_exports {
    uint64_t addresses[VM_EXPORT_COUNT];
};

struct vm_layout {
    uint32_t version;
    uint64_t fields[VM_FIELD_COUNT];
};

bool vm_exports_find(const struct elf_file *file, struct vm_exports *exports);
/* Sets the version in any case, if it can be read. */
enum recognition vm_layout_read(struct runtime_process *process, struct vm_layout *layout);
