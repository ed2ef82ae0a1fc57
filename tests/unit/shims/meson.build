# Only these get the marker library, which opens a channel as it is loaded.
foreach name : ['span', 'channel']
  test('shims/' + name,
       executable('shims_' + name + '_test', name + '_test.c', dependencies: [core, cmocka],
                  include_directories: include_directories('../../../shims/markers'),
                  link_with: markers.get_shared_lib(), build_by_default: false),
       timeout: 120)
endforeach
