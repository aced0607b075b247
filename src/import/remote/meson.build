library_sources += files(
  'address.c',
  'clickhouse.c',
  'clickhouse_query.c',
  'credentials.c',
  'selection.c',
)

# Only its header is needed to build: the library is loaded for the first request.
curl = dependency('libcurl', version: '>=7.62', required: get_option('curl'))
build_config.set10('HAVE_CURL', curl.found())
library_sources += files(curl.found() ? 'http.c' : 'http_absent.c')
library_dependencies += curl.partial_dependency(compile_args: true, includes: true)
