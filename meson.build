project(
  'stint',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: [
    'c_std=gnu11',
    'buildtype=debugoptimized',
    'warning_level=2',
    'werror=true',
    # Under -fPIC the compiler may not inline a function that other files can call.
    'b_staticpic=false',
    'b_pie=true',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wno-missing-field-initializers',
  language: 'c',
)

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

# Each folder's meson.build adds to these.
library_sources = []
cli_sources = []
library_dependencies = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libdw'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('libxxhash').partial_dependency(compile_args: true, includes: true),
  cc.find_library('m'),
]
build_config = configuration_data()
build_config.set_quoted('STINT_VERSION', meson.project_version())

subdir('src')

stint = executable('stint', 'src/cli/main.c', dependencies: cli_dependency, install: true)

subdir('man')
subdir('systemd')
if not get_option('unit_tests').disabled()
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
