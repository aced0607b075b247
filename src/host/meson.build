library_sources += files(
  'capabilities.c',
  'kallsyms_lines.c',
  'maps.c',
  'resident_memory.c',
  'threads.c',
  'tracefs_root.c',
)
