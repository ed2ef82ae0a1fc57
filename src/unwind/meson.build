sources += files(
  'address_space.c',
  'arch/x86_64.c',
  'module.c',
  'step_go.c',
  'step_guess.c',
  'step_rules.c',
  'unwind.c',
  'walk.c',
)
