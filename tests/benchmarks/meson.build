foreach name : run_command(find_sources, '--programs', 'c', check: true).stdout().split()
  if name not in ['base64_rate', 'block_sort_rate']
    executable(name, name + '.c',
      include_directories: kernel_headers, link_with: support, dependencies: test_deps)
  endif
endforeach

if nvcc.found()
  executable('base64_rate', 'base64_rate.c', link_with: support, dependencies: test_deps)
  executable('block_sort_rate', 'block_sort_rate.c', kernel_objects['compress_stages'],
    include_directories: kernel_headers, link_with: support, dependencies: test_deps)
endif
