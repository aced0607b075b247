library_sources += custom_target(
  'web-assets',
  output: 'web_assets.c',
  depfile: 'web_assets.d',
  command: [find_program('python3'), files('embed.py'), meson.current_source_dir() / 'page', '@OUTPUT@', '@DEPFILE@'],
)

library_sources += files(
  'grid.c',
  'numbering.c',
  'page.c',
  'page_data.c',
  'payload.c',
)
