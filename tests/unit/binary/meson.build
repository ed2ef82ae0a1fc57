unit_tests += [
  'binary/binary',
  'binary/cfi',
  'binary/damaged_elf',
  'binary/dwarf_expression',
  'binary/perf_map',
  'binary/symbol_name',
]

# The driver of tests/e2e/test_symbols.py. Being a test is what gets it built with the others.
symbolize = executable('symbolize', 'symbolize.c', dependencies: core, build_by_default: false)
test('binary/symbolize_refuses_text', symbolize, args: files('symbolize.c'), should_fail: true)
