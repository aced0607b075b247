library_sources += files(
  'format.c',
  'html.c',
  'staging.c',
)
