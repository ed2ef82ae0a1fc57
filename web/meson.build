# Bundles the page, and the exported flame graph, into headers that the C sources include.
node = find_program('node')
npm = find_program('npm')

# Only what the bundles need is installed, and into the build folder.
web_packages = custom_target(
  'web-packages',
  input: ['package.json', 'package-lock.json', '.npmrc'],
  output: 'packages.stamp',
  command: [find_program('install-packages.sh'), npm, '@OUTPUT@', '@INPUT@'],
)

foreach bundle : ['page', 'export']
  sources += custom_target(
    'web-' + bundle,
    input: 'build.js',
    output: bundle + '_files.h',
    depfile: bundle + '_files.d',
    depends: web_packages,
    command: [node, '@INPUT@', bundle, '@OUTPUT@', '@DEPFILE@'],
  )
endforeach
