library_sources += files(
  'event_open.c',
  'event_set.c',
  'stop.c',
  'target.c',
  'threads.c',
  'workload.c',
)
