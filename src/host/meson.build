library_sources += files(
  'capabilities.c',
  'kallsyms_lines.c',
  'maps.c',
  'threads.c',
  'tracefs_root.c',
)
