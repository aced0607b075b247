library_sources += files(
  'clickhouse.c',
  'content.c',
  'folded.c',
  'frame_handles.c',
  'importer.c',
  'input.c',
  'line_reader.c',
  'perf_data.c',
  'perf_script.c',
  'pprof.c',
  'pprof_frames.c',
  'pprof_tables.c',
  'protobuf_reader.c',
  'script_header.c',
  'script_layout.c',
  'script_line.c',
  'script_stack.c',
)

subdir('remote')
