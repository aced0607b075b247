library_sources += files(
  'counting.c',
  'counts.c',
  'event_open.c',
  'event_set.c',
  'stop.c',
  'target.c',
  'threads.c',
  'workload.c',
)
