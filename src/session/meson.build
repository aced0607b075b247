library_sources += files(
  'calibration.c',
  'capture.c',
  'counting.c',
  'off_cpu.c',
  'record_queue.c',
  'save.c',
  'session.c',
  'signals.c',
  'stand_in.c',
  'trace.c',
  'trace_events.c',
  'witness.c',
)
