sources += files('function.c', 'runtime.c', 'survey.c', 'trace.c', 'tracer.c')

# Each folder adds its files to `sources`, and its name to `walkers` if it has a walker.bpf.c.
walkers = []
subdir('python')
subdir('ruby')
subdir('php')
subdir('v8')
subdir('hotspot')
subdir('dotnet')

foreach name : walkers
  object = custom_target(name + '_walker.bpf.o', input: name / 'walker.bpf.c',
                         output: name + '_walker.bpf.o', depfile: name + '_walker.bpf.d',
                         command: bpf_compile)
  linked = custom_target(name + '_walker.linked.o', input: object,
                         output: name + '_walker.linked.o', command: bpf_link)
  sources += custom_target(name + '_walker.skel.h', input: linked, output: name + '_walker.skel.h',
                           command: bpf_skeleton + [name + '_walker_bpf'], capture: true)
endforeach
