library_sources += files(
  'capture.c',
  'counting.c',
  'off_cpu.c',
  'record_queue.c',
  'save.c',
  'session.c',
  'signals.c',
  'trace.c',
  'trace_events.c',
  'witness.c',
)
