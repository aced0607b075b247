library_sources += files(
  'attr_name.c',
  'event_desc.c',
  'record.c',
  'sample.c',
  'side_record.c',
)
