library_sources += files(
  'tracefs.c',
)
