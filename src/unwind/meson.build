sources += files(
  'address_space.c',
  'arch/arm64.c',
  'arch/arm64_decode.c',
  'arch/arm64_infer.c',
  'arch/x86_64.c',
  'arch/x86_64_decode.c',
  'arch/x86_64_infer.c',
  'module.c',
  'step_go.c',
  'step_inferred.c',
  'step_rules.c',
  'unwind.c',
  'walk.c',
)
libraries += cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')
