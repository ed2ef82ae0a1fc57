unit_tests += ['unwind/address_space', 'unwind/infer']

arm64_sample = custom_target(
  'arm64_sample.so', input: 'arm64_sample.S', output: 'arm64_sample.so',
  command: [clang, '--target=aarch64-linux-gnu', '-fuse-ld=lld', '-shared', '-nostdlib', '@INPUT@',
            '-o', '@OUTPUT@'])
test('unwind/arm64',
     executable('arm64_test', 'arm64_test.c', dependencies: unit_libraries, build_by_default: false,
                c_args: '-DARM64_SAMPLE="@0@"'.format(arm64_sample.full_path())),
     depends: arm64_sample)
