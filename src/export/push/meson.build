library_sources += files(
  'cgroups.c',
  'clickhouse.c',
  'courier.c',
  'pusher.c',
  'pyroscope.c',
  'spool.c',
  'store.c',
  'sums.c',
)
