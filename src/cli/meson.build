cli_sources += files(
  'command.c',
  'diagnostic.c',
  'help.c',
  'options.c',
  'version.c',
)
