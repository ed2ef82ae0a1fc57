# Built as services usually ship: optimised, with debug information and without frame pointers.
executable(
  'checkout',
  'catalog.c', 'http.c', 'main.c', 'order.c', 'pricing.c', 'receipt.c', 'server.c', 'shopper.c',
  c_args: ['-O2', '-g', '-fomit-frame-pointer'],
  dependencies: [dependency('threads'), dependency('zlib')],
  build_by_default: false,
)
