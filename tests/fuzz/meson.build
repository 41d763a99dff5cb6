# Fuzzers need clang's libFuzzer; .ci/sanitize shows the options.
if get_option('fuzz')
  foreach name : run_command(find_sources, '--libraries', 'c', check: true).stdout().split()
    executable(name.split('.')[0], name,
      include_directories: kernel_headers, link_with: support, dependencies: test_deps,
      c_args: '-Wno-missing-prototypes', link_args: '-fsanitize=fuzzer')
  endforeach
endif
