if host_machine.cpu_family() not in ['x86_64', 'aarch64'] or host_machine.endian() != 'little'
  error('The sampler supports only x86-64 and little-endian arm64.')
endif

libbpf = dependency('libbpf', version: '>= 1.0')
libraries += libbpf

clang = find_program('clang')
bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'])
# Debian keeps <asm/types.h> in a folder named for the machine, which clang does not search for BPF.
machine = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
system_root = meson.get_external_property('sys_root', '')

bpf_compile = [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra', '-Werror',
               '-Wno-missing-field-initializers', '-I' + meson.project_source_root() / 'src',
               '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
               '-idirafter', system_root + '/usr/include' / machine,
               '-DBPF_FOR_' + host_machine.cpu_family().to_upper(),
               '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
# Linking drops the DWARF, and keeps the BTF.
bpf_link = [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@']
bpf_skeleton = [bpftool, 'gen', 'skeleton', '@INPUT@', 'name']

foreach name : ['sampler', 'thread_probe']
  bpf_object = custom_target(name + '.bpf.o', input: 'bpf' / name + '.bpf.c',
                             output: name + '.bpf.o', depfile: name + '.bpf.d', command: bpf_compile)
  bpf_linked = custom_target(name + '.linked.o', input: bpf_object, output: name + '.linked.o',
                             command: bpf_link)
  sources += custom_target(name + '.skel.h', input: bpf_linked, output: name + '.skel.h',
                           command: bpf_skeleton + [name + '_bpf'], capture: true)
endforeach

sources += files(
  'bpf/bpf_sampler.c',
  'bpf/events.c',
  'bpf/footprint.c',
  'bpf/cgroups.c',
  'bpf/kernel_check.c',
  'bpf/losses.c',
  'bpf/pace.c',
  'bpf/perf_event.c',
  'bpf/respite.c',
  'bpf/ring.c',
  'bpf/sideband.c',
  'bpf/thread_probe.c',
  'bpf/waits.c',
  'bpf/walkers.c',
  'event_spec.c',
  'procfs.c',
  'sampler.c',
  'stack_copy.c',
  'target_memory.c',
  'wait_cause.c',
  'walker_type.c',
)

subdir('ptrace')
subdir('shim')
