library_sources += files(
  'format.c',
  'html.c',
  'staging.c',
  'flame.c',
  'folded.c',
  'names.c',
  'pprof.c',
  'pprof_code.c',
)
