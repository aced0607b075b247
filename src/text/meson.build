library_sources += files(
  'counts.c',
)
