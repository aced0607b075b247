library_sources += custom_target(
  'svg-script',
  input: 'svg_script.js',
  output: 'svg_script.c',
  command: [find_program('python3'), files('embed_script.py'), '@INPUT@', '@OUTPUT@'],
)

library_sources += files(
  'arguments.c',
  'chrome.c',
  'ctf/ctf.c',
  'ctf/ctf_class.c',
  'ctf/ctf_metadata.c',
  'ctf/ctf_omissions.c',
  'ctf/ctf_streams.c',
  'ctf/ctf_trace.c',
  'ctf/lttng.c',
  'ctf/lttng_events.c',
  'flame.c',
  'folded.c',
  'format.c',
  'gzip.c',
  'html.c',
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
