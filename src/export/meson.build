library_sources += files(
  'format.c',
  'staging.c',
)
