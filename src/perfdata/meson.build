library_sources += files(
  'decompressor.c',
  'destination_lock.c',
  'encode.c',
  'file.c',
  'history.c',
  'info.c',
  'pipe.c',
  'reader.c',
  'saver.c',
  'sections.c',
  'view.c',
  'writer.c',
)
