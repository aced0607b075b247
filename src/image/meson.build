library_sources += files(
  'archive_read.c',
  'archive_write.c',
  'binary.c',
  'build_id.c',
  'cache.c',
  'code.c',
  'debuginfod.c',
  'decompress.c',
  'demangle.c',
  'dwarf_file.c',
  'elf_file.c',
  'elf_symbols.c',
  'function_ranges.c',
  'jit.c',
  'jit_code.c',
  'kallsyms.c',
  'kernel.c',
  'locate.c',
  'mapped_file.c',
  'plt.c',
  'range_index.c',
  'running.c',
  'source_index.c',
  'store.c',
  'symbol_table.c',
)

# A static one costs nothing at start-up. Debian forbids a static copy of bzip2.
library_dependencies += [
  cc.find_library('iberty', static: true),
  cc.find_library('deflate', static: true),
  cc.find_library('bz2'),
  cc.find_library('lzma'),
  cc.find_library('dl', required: false),
]

# Only its header is needed to build: the library is loaded when there is code to show.
capstone = dependency('capstone', version: '>=4', include_type: 'system', required: get_option('capstone'))
library_dependencies += capstone.partial_dependency(compile_args: true, includes: true)
library_sources += files(capstone.found() ? 'disassembler.c' : 'disassembler_absent.c')
