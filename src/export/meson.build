library_sources += custom_target(
  'svg-script',
  input: 'svg_script.js',
  output: 'svg_script.c',
  command: [find_program('python3'), files('embed_script.py'), '@INPUT@', '@OUTPUT@'],
)

library_sources += files(
  'ctf.c',
  'ctf_class.c',
  'ctf_streams.c',
  'ctf_trace.c',
  'format.c',
  'lttng.c',
  'lttng_events.c',
  'html.c',
  'staging.c',
  'flame.c',
  'folded.c',
  'names.c',
  'pprof.c',
  'pprof_code.c',
  'chrome.c',
  'perf_json.c',
  'rows.c',
  'svg.c',
  'trace_fields.c',
  'tracks.c',
)
