if host_machine.cpu_family() != 'x86_64'
  error('The sampler supports only x86-64.')
endif

libbpf = dependency('libbpf', version: '>= 1.0')
libraries += libbpf

clang = find_program('clang')
bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'])
# Debian keeps <asm/types.h> in a folder named for the machine, which clang does not search for BPF.
machine = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()

bpf_object = custom_target(
  'sampler.bpf.o',
  input: 'bpf/sampler.bpf.c',
  output: 'sampler.bpf.o',
  depfile: 'sampler.bpf.d',
  command: [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra', '-Werror',
            '-I' + meson.project_source_root() / 'src',
            '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
            '-idirafter', '/usr/include' / machine,
            '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
)
# Linking drops the DWARF, and keeps the BTF.
bpf_linked = custom_target(
  'sampler.linked.o',
  input: bpf_object,
  output: 'sampler.linked.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
)
sources += custom_target(
  'sampler.skel.h',
  input: bpf_linked,
  output: 'sampler.skel.h',
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'sampler_bpf'],
  capture: true,
)

sources += files(
  'bpf/bpf_sampler.c',
  'bpf/kernel_check.c',
  'bpf/perf_event.c',
  'bpf/ring.c',
  'bpf/sideband.c',
  'procfs.c',
  'sampler.c',
)
