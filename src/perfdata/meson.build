library_sources += files(
  'decompressor.c',
  'file.c',
  'info.c',
  'reader.c',
)
