# Man pages and completions are written by a program that is linked with the option tables.
if not meson.can_run_host_binaries()
  warning('a cross build without exe_wrapper has no man pages or completions')
  subdir_done()
endif

generate = executable(
  'generate',
  'completion.c',
  'completion_bash.c',
  'completion_fish.c',
  'completion_zsh.c',
  'generate.c',
  'pages.c',
  dependencies: cli_dependency,
)

custom_target(
  output: 'man1',
  command: [generate, 'man', files('stint.roff'), '@OUTPUT@'],
  install: true,
  install_dir: get_option('mandir'),
)

completions = {
  'bash': ['stint', get_option('datadir') / 'bash-completion/completions'],
  'fish': ['stint.fish', get_option('datadir') / 'fish/vendor_completions.d'],
  'zsh': ['_stint', get_option('zsh_completion_dir')],
}
foreach shell, place : completions
  custom_target(
    shell + '-completion',
    output: place[0],
    command: [generate, shell, files('completion.' + shell), '@OUTPUT@'],
    install: true,
    install_dir: place[1],
  )
endforeach
