# Each line of targets.txt names a NAME_fuzz.c. It is linked with libFuzzer under -Dfuzz=true, and
# otherwise with replay.c, as a test.
replay_library = static_library(
  'replay',
  'replay.c',
  dependencies: stint_dependency,
  build_by_default: false,
)
foreach name : import('fs').read('targets.txt').split()
  if get_option('fuzz')
    executable(
      name + '_fuzz',
      name + '_fuzz.c',
      dependencies: cli_dependency,
      link_args: '-fsanitize=fuzzer',
      build_by_default: false,
    )
  else
    program = executable(
      name + '_replay',
      name + '_fuzz.c',
      dependencies: cli_dependency,
      link_whole: replay_library,
      build_by_default: false,
    )
    test(
      name + '_replay',
      program,
      args: meson.current_source_dir() / 'seeds' / name,
      suite: 'replay',
      timeout: 120,
    )
  endif
endforeach
