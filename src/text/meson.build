library_sources += files(
  'counts.c',
  'syscall_line.c',
  'syscall_table.c',
  'syscall_view.c',
)
