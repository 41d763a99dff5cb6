# A C file with a main() is a test program, and any other is linked into each program.
support = static_library('support', run_command(find_sources, '--libraries', 'c', check: true).stdout().split(),
  include_directories: kernel_headers, dependencies: test_deps)

check_executables = []
foreach name : run_command(find_sources, '--programs', 'c', check: true).stdout().split()
  if name in ['bunzip', 'compress_stages']
    continue
  endif
  program = executable(name, name + '.c',
    include_directories: kernel_headers, link_with: support, dependencies: [test_deps, core_dep])
  check_executables += program
  foreach backend, env : backend_envs
    test(name, program, args: '--tap', protocol: 'tap', env: env, depends: plugin, timeout: 600,
      suite: [backend, name in slow_tests ? 'slow' : []])
  endforeach
endforeach

# These call device code directly: a .cu file, and the C file that goes with it, if any.
kernel_programs = {
  'bunzip': ['bunzip_kernels.cu', 'bunzip.c'],
  'compress_stages': ['compress_kernels.cu', 'compress_stages.c'],
}
foreach name : run_command(find_sources, '--programs', 'cu', check: true).stdout().split()
  kernel_programs += {name: [name + '.cu', []]}
endforeach

kernel_objects = {}
foreach name, sources : nvcc.found() ? kernel_programs : {}
  object = custom_target(input: sources[0], command: nvcc_command,
    output: name + '_cu.o', depfile: name + '_cu.d')
  kernel_objects += {name: object}
  program = executable(name, object, sources[1],
    include_directories: kernel_headers, link_with: support, dependencies: test_deps)
  test(name, program, args: '--tap', protocol: 'tap', suite: 'cuda', env: backend_envs['cuda'],
    timeout: 600)
endforeach
