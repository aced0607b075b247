library_sources += files(
  'expression.c',
  'expression_make.c',
  'expression_parse.c',
  'field.c',
  'format_text.c',
  'formats.c',
  'pointer.c',
  'printer.c',
  'tracefs.c',
  'tracing_data.c',
)
