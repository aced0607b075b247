library_sources += files(
  'counting.c',
  'live_session.c',
  'off_cpu.c',
  'save.c',
  'syscall_trace.c',
)
