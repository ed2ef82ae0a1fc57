if host_machine.cpu_family() != 'x86_64'
  error('The sampler supports only x86-64.')
endif

libbpf = dependency('libbpf', version: '>= 1.0')
libraries += libbpf

clang = find_program('clang')
bpftool = find_program('bpftool', dirs: ['/usr/sbin', '/sbin'])
# Debian keeps <asm/types.h> in a folder named for the machine, which clang does not search for BPF.
machine = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()

bpf_compile = [clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra', '-Werror',
               '-Wno-missing-field-initializers', '-I' + meson.project_source_root() / 'src',
               '-idirafter', libbpf.get_variable(pkgconfig: 'includedir'),
               '-idirafter', '/usr/include' / machine,
               '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
# Linking drops the DWARF, and keeps the BTF.
bpf_link = [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@']
bpf_skeleton = [bpftool, 'gen', 'skeleton', '@INPUT@', 'name']

bpf_object = custom_target('sampler.bpf.o', input: 'bpf/sampler.bpf.c', output: 'sampler.bpf.o',
                           depfile: 'sampler.bpf.d', command: bpf_compile)
bpf_linked = custom_target('sampler.linked.o', input: bpf_object, output: 'sampler.linked.o',
                           command: bpf_link)
sources += custom_target('sampler.skel.h', input: bpf_linked, output: 'sampler.skel.h',
                         command: bpf_skeleton + ['sampler_bpf'], capture: true)

sources += files(
  'bpf/bpf_sampler.c',
  'bpf/kernel_check.c',
  'bpf/perf_event.c',
  'bpf/ring.c',
  'bpf/sideband.c',
  'bpf/walkers.c',
  'procfs.c',
  'sampler.c',
  'target_memory.c',
  'walker_type.c',
)
