library_sources += files(
  'architecture.c',
  'cfi.c',
  'cfi_program.c',
  'exchange.c',
  'expression.c',
  'frame.c',
  'frame_search.c',
  'layout.c',
  'module.c',
  'unwind.c',
  'x86_code.c',
  'x86_instruction.c',
)
