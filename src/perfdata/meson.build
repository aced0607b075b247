library_sources += files(
  'decompressor.c',
  'file.c',
  'info.c',
  'reader.c',
  'encode.c',
  'history.c',
  'saver.c',
  'sections.c',
  'writer.c',
)
