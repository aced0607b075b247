library_sources += files(
  'kallsyms_lines.c',
  'maps.c',
  'threads.c',
  'tracefs_root.c',
)
