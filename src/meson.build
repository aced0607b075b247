source_root = include_directories('.')

subdir('base')
subdir('host')
subdir('event')
subdir('tracepoint')
subdir('syscall')
subdir('image')
subdir('unwind')
subdir('runtime')
subdir('machine')
subdir('spec')
subdir('probe')
subdir('perfdata')
subdir('import')
subdir('capture')
subdir('pipeline')
subdir('analysis')
subdir('text')
subdir('export')
subdir('tui')
subdir('web')
subdir('session')
subdir('cli')

configure_file(output: 'build_config.h', configuration: build_config)

stint_library = static_library(
  'stint',
  library_sources,
  include_directories: source_root,
  implicit_include_directories: false,
  dependencies: library_dependencies,
)
stint_dependency = declare_dependency(
  link_with: stint_library,
  include_directories: source_root,
  dependencies: library_dependencies,
)

# The commands without main(), which the generator of man pages and the fuzz targets share.
cli_library = static_library(
  'cli',
  cli_sources,
  implicit_include_directories: false,
  dependencies: stint_dependency,
)
cli_dependency = declare_dependency(link_with: cli_library, dependencies: stint_dependency)
