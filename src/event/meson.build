library_sources += files(
  'attr_name.c',
  'core_types.c',
  'data_source.c',
  'event_desc.c',
  'lacks.c',
  'record.c',
  'sample.c',
  'side_record.c',
)
