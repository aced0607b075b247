library_sources += files(
  'demangle/demangle.c',
  'demangle/java.c',
  'demangle/ocaml.c',
  'dwarf/dwarf_file.c',
  'dwarf/entry_name.c',
  'dwarf/package.c',
  'dwarf/source_index.c',
  'elf/cfi_entry.c',
  'elf/decompress.c',
  'elf/elf_copy.c',
  'elf/elf_file.c',
  'elf/elf_symbols.c',
  'elf/function_ranges.c',
  'elf/plt.c',
  'elf/relocation.c',
  'installed.c',
  'jit/jit_code.c',
  'kernel/generated.c',
  'kernel/kallsyms.c',
  'kernel/module_path.c',
  'kernel/running.c',
  'live/loaded_file.c',
  'live/moved_text.c',
  'mapped_file.c',
  'range_index.c',
  'store/archive_read.c',
  'store/archive_write.c',
  'store/binary.c',
  'store/build_id.c',
  'store/cache.c',
  'store/cache_usage.c',
  'store/code.c',
  'store/debuginfod.c',
  'store/held_files.c',
  'store/jit.c',
  'store/kernel.c',
  'store/locate.c',
  'store/named.c',
  'store/store.c',
  'symbol_name.c',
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
