cli_sources += files(
  'command.c',
  'config.c',
  'config_keys.c',
  'config_syntax.c',
  'configuration.c',
  'diagnostic.c',
  'global_options.c',
  'help.c',
  'options.c',
  'target_options.c',
  'pager.c',
  'version.c',
)
