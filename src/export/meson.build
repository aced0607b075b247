library_sources += custom_target(
  'svg-script',
  input: 'svg_script.js',
  output: 'svg_script.c',
  command: [find_program('python3'), files('embed_script.py'), '@INPUT@', '@OUTPUT@'],
)

library_sources += files(
  'arguments.c',
  'chrome.c',
  'ctf.c',
  'ctf_class.c',
  'ctf_metadata.c',
  'ctf_omissions.c',
  'ctf_streams.c',
  'ctf_trace.c',
  'flame.c',
  'folded.c',
  'format.c',
  'html.c',
  'lttng.c',
  'lttng_events.c',
  'names.c',
  'perf_json.c',
  'pprof.c',
  'pprof_code.c',
  'rows.c',
  'staging.c',
  'svg.c',
  'trace_fields.c',
  'tracks.c',
)

subdir('push')
