library_sources += files(
  'branch_filter.c',
  'event_spec.c',
  'generic_events.c',
  'model_events.c',
  'pmu.c',
  'resolve.c',
  'terms.c',
  'timeline.c',
)

# Only its header is needed to build: the library is loaded when a name calls for it.
build_config.set10('HAVE_LIBPFM', cc.has_header('perfmon/pfmlib.h', required: get_option('libpfm')))
library_dependencies += cc.find_library('dl', required: false)
