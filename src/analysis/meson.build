library_sources += files(
  'derived.c',
  'syscall_collector.c',
  'syscall_report.c',
  'syscall_summary.c',
  'syscall_trace.c',
  'diagnosis.c',
)
