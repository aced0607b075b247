syscall_tables = custom_target(
  'syscall-tables',
  output: ['syscall_tables.c', 'constant_sets.h'],
  command: [find_program('python3'), files('generate.py'), meson.current_source_dir() / 'data', '@OUTPUT@'],
  depend_files: files(
    'data/arm.txt',
    'data/arm64.txt',
    'data/calls.txt',
    'data/constants.txt',
    'data/errnos.txt',
    'data/i386.txt',
    'data/ppc64.txt',
    'data/riscv64.txt',
    'data/structures.txt',
    'data/x86_64.txt',
  ),
)

library_sources += syscall_tables
library_sources += files(
  'contents.c',
  'copy_plan.c',
  'decode.c',
  'event.c',
  'pointers.c',
  'selection.c',
  'signal_info.c',
  'sockaddr.c',
  'socket_name.c',
  'syscall.c',
  'values.c',
)
