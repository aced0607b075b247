library_sources += files(
  'derived.c',
)
