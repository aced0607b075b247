library_sources += files(
  'decompressor.c',
  'file.c',
  'info.c',
  'pipe.c',
  'reader.c',
  'encode.c',
  'history.c',
  'saver.c',
  'sections.c',
  'view.c',
  'writer.c',
)
