cli_sources += files(
  'command.c',
  'diagnostic.c',
  'help.c',
  'options.c',
  'target_options.c',
  'version.c',
)
