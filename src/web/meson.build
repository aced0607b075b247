library_sources += custom_target(
  'web-assets',
  output: 'web_assets.c',
  depfile: 'web_assets.d',
  command: [find_program('python3'), files('embed.py'), meson.current_source_dir() / 'page', '@OUTPUT@', '@DEPFILE@'],
)

library_sources += files(
  'baseline.c',
  'numbering.c',
  'page.c',
  'payload.c',
  'series.c',
  'source_lines.c',
)
