library_sources += files(
  'folded.c',
  'input.c',
  'line_reader.c',
  'perf_data.c',
)
