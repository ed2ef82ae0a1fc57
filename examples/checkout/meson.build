# Built as services usually ship: optimised, with debug information and without frame pointers. Its
# profiles name the sources from the top of the checkout.
checkout_flags = [
  '-O2', '-g', '-fomit-frame-pointer',
  '-ffile-prefix-map=../=', '-ffile-prefix-map=@0@=.'.format(meson.project_build_root()),
]
# Unlike the shared zlib, the static one keeps the names of its inner functions.
checkout_libraries = [dependency('threads'), dependency('zlib', static: true), cc.find_library('m')]

checkout_common = static_library(
  'checkout',
  'catalog.c', 'http.c', 'main.c', 'order.c', 'pricing.c', 'receipt.c', 'server.c', 'shopper.c',
  c_args: checkout_flags, dependencies: checkout_libraries, build_by_default: false,
)
checkout_versions = []
foreach version : ['1.4.0', '1.5.0']
  checkout_versions += executable(
    'checkout-' + version, version / 'warehouse.c', link_whole: checkout_common,
    c_args: checkout_flags, dependencies: checkout_libraries, build_by_default: false,
  )
endforeach
alias_target('checkout', checkout_versions)
