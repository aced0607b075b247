library_sources += files(
  'address_space.c',
  'machine.c',
  'mappings.c',
)
