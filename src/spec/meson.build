library_sources += files(
  'event_spec.c',
  'generic_events.c',
  'pmu.c',
  'resolve.c',
  'terms.c',
)
