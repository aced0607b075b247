library_sources += files(
  'stop.c',
  'target.c',
  'threads.c',
  'workload.c',
)
