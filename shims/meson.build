# Libraries that run inside other people's programs. They need only libc, and are never sanitized.
shim_includes = [includes, include_directories('.')]
shim_flags = ['-fno-sanitize=all', '-fno-plt']
# TLSDESC, which OpenTelemetry advises, is arm64's default. Before 2.40, glibc's resolver for it
# overwrites x86-64's vector registers.
shim_flags += cc.get_supported_arguments('-mtls-dialect=gnu2', '-mgeneral-regs-only')
# GCC would copy short names with `rep movs`, which is slow to start.
shim_flags += cc.get_supported_arguments('-mstringop-strategy=libcall')

outlet_sources = files('outlet/memory.c', 'outlet/outlet.c')

markers = both_libraries(
  'smolder-markers', outlet_sources,
  'markers/journal.c', 'markers/process_context.c', 'markers/smolder.c', 'markers/thread_context.c',
  include_directories: shim_includes, c_args: shim_flags, gnu_symbol_visibility: 'hidden',
  link_args: ['-fno-sanitize=all', '-Wl,-z,nodelete'], dependencies: dependency('threads'),
  # Otherwise the archive would only point at the objects in this folder.
  install: true, soversion: 0,
)
alias_target('shims', markers.get_shared_lib(), markers.get_static_lib())
