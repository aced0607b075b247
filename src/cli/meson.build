cli_sources += files(
  'command.c',
  'diagnostic.c',
  'help.c',
  'main.c',
  'options.c',
  'version.c',
)
