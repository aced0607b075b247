library_sources += files(
  'threads.c',
)
