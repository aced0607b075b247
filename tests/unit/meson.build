# Each name is a cmocka program, NAME_test.c. They are built by `meson test` or the unit-tests target.
unit_test_names = [
  'base',
  'host',
  'cgroups',
  'pairing',
  'address_space',
  'options',
  'syscall',
  'grid',
  'image',
  'scheduler',
  'tracepoint',
  'counts',
  'terminal_guard',
  'diagnosis',
  'event_set',
  'event_spec',
  'unsampled',
  'unwind',
  'unwind_live',
]

cmocka = dependency('cmocka', required: get_option('unit_tests'))
if cmocka.found()
  unit_tests = []
  foreach name : unit_test_names
    program = executable(
      name + '_test',
      name + '_test.c',
      dependencies: [cli_dependency, cmocka],
      build_by_default: false,
    )
    unit_tests += program
    test(name, program, timeout: 120)
  endforeach
  alias_target('unit-tests', unit_tests)
endif
