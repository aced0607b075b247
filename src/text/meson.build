library_sources += files(
  'catalog.c',
  'counts.c',
  'syscall_line.c',
  'syscall_table.c',
  'syscall_view.c',
)
