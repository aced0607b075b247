library_sources += files(
  'count/counts.c',
  'count/derived.c',
  'count/task_tracker.c',
  'doctor/diagnosis.c',
  'doctor/permissions.c',
  'events/event_listing.c',
  'events/event_open.c',
  'events/event_set.c',
  'events/probe_anchors.c',
  'inspect/call_reader.c',
  'inspect/descriptor_probe.c',
  'inspect/running_threads.c',
  'inspect/thread_probe.c',
  'inspect/thread_view.c',
  'sample/found_threads.c',
  'sample/gap_watch.c',
  'sample/late_frames.c',
  'sample/multiplexing.c',
  'sample/pause_log.c',
  'sample/payload.c',
  'sample/priority.c',
  'sample/recorder.c',
  'sample/ring_sampler.c',
  'sample/rings.c',
  'sample/runtime_follower.c',
  'sample/sampling.c',
  'sample/self_description.c',
  'sample/snapshot.c',
  'sample/unsampled.c',
  'symbols/binaries.c',
  'symbols/binary_users.c',
  'symbols/jit_follower.c',
  'symbols/kernel_names.c',
  'syscalls/kernel_filter.c',
  'target/cpu_account.c',
  'target/cpu_watch.c',
  'target/engine.c',
  'target/target.c',
  'target/task_log.c',
  'target/workload.c',
)

library_sources += files(
  'syscalls/ptrace/attach.c',
  'syscalls/ptrace/privilege.c',
  'syscalls/ptrace/ptrace_tracer.c',
  'syscalls/ptrace/registers.c',
  'syscalls/ptrace/restart.c',
  'syscalls/ptrace/seccomp_filter.c',
  'syscalls/ptrace/stops.c',
  'syscalls/ptrace/tracee.c',
  'syscalls/ptrace/tracees.c',
  'syscalls/ptrace/waiting_calls.c',
)

bpf_arch = {'x86_64': 'x86', 'aarch64': 'arm64'}.get(host_machine.cpu_family(), '')
bpf_feature = get_option('bpf').require(bpf_arch != '', error_message: 'BPF needs x86-64 or arm64')
bpf_clang = find_program('clang', native: true, required: bpf_feature)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true, required: bpf_feature)
libbpf = dependency('libbpf', version: '>=1.0', required: bpf_feature)
have_bpf = bpf_clang.found() and bpftool.found() and libbpf.found()
build_config.set10('HAVE_BPF', have_bpf)
if have_bpf
  # Linked statically where possible, so that the other commands do not wait for it to load.
  libbpf_archive = cc.find_library('bpf', static: true, required: false)
  if libbpf_archive.found()
    libbpf_headers = libbpf.partial_dependency(compile_args: true, includes: true)
    library_dependencies = [libbpf_archive, libbpf_headers] + library_dependencies
  else
    library_dependencies += libbpf
  endif
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  foreach name : bpf_arch == 'x86' ? ['tracer', 'walker'] : ['tracer']
    bpf_object = custom_target(
      name + '.bpf.o',
      input: 'bpf' / name + '.bpf.c',
      output: name + '.bpf.o',
      depfile: name + '.bpf.d',
      command: [
        bpf_clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-ffreestanding',
        '-D__TARGET_ARCH_' + bpf_arch,
        '-I' + meson.project_source_root() / 'src',
        '-idirafter', libbpf.get_variable('includedir'),
        '-idirafter', '/usr/include' / multiarch,
        '-idirafter', '/usr/@0@/include'.format(multiarch),
        '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
      ],
    )
    # Linking drops the DWARF, which is most of the object.
    bpf_linked = custom_target(
      name + '.linked.o',
      input: bpf_object,
      output: name + '.linked.o',
      command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
    )
    library_sources += custom_target(
      name + '.skeleton.h',
      input: bpf_linked,
      output: name + '.skeleton.h',
      command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'],
      capture: true,
    )
  endforeach
  library_sources += files(
    'bpf/loader.c',
    'bpf/type_extract.c',
    'syscalls/bpf_items.c',
    'syscalls/bpf_results.c',
    'syscalls/bpf_tracer.c',
  )
else
  library_sources += files('syscalls/bpf_absent.c')
endif

if have_bpf and bpf_arch == 'x86'
  library_sources += files(
    'walks/call_contents.c',
    'walks/foreign_wakeups.c',
    'walks/heap_plans.c',
    'walks/joiner.c',
    'walks/walk_sampler.c',
    'walks/walker.c',
  )
else
  library_sources += files('walks/walk_sampler_absent.c')
endif
