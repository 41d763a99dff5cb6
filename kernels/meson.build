nvcc = find_program('nvcc', dirs: ['/usr/local/cuda/bin'], required: get_option('cuda'))
cudart = get_option('cudart') == 'static' ? 'cudart_static' : 'cudart'

# Each directory adds to these three lists.
kernel_sources = []
cuda_sources = []
kernel_deps = [glib_dep, cc.find_library('m'), dependency('libdeflate'), dependency('zlib')]

subdir('runtime')
subdir('common')
subdir('scheduler')
subdir('io')
subdir('base64')
subdir('bzip2')
subdir('deflate')
subdir('gzip')
subdir('png')
subdir('maze')

# nvcc runs through custom targets, because Meson's own CUDA support misses header
# dependencies and cannot link the runtime statically.
if nvcc.found()
  add_project_arguments('-DGPF_HAVE_CUDA', language: 'c')
  toolkit = run_command('../tools/find-cuda-toolkit', nvcc.full_path(), check: true).stdout().strip()

  # nvcc rejects a host compiler that is newer than itself, which the default one may be.
  selection = run_command('../tools/select-host-compiler', nvcc.full_path(), check: false)
  if selection.returncode() != 0
    error(selection.stderr())
  endif
  host_compiler = selection.stdout().strip()
  summary('nvcc host compiler', host_compiler)
  libstdcxx = run_command(host_compiler, '-print-file-name=libstdc++.a', check: true).stdout().strip()

  kernel_deps += declare_dependency(
    compile_args: ['-isystem', toolkit / 'include'],
    # The C++ runtime is linked statically and not exported, because the compiler's version of it
    # may be newer than that of the system that runs the binary.
    link_args: [libstdcxx, '-static-libgcc', '-Wl,--exclude-libs,libstdc++.a',
      '-ldl', '-lrt', '-pthread'],
    dependencies: cc.find_library(cudart, dirs: [toolkit / 'lib64', toolkit / 'lib']))

  nvcc_command = [nvcc, '-ccbin', host_compiler, '-std=c++20', '-O3', '-lineinfo', '--threads', '0',
    '-DGPF_HAVE_CUDA', '-Xcompiler', '-fPIC,-fvisibility=hidden,-Wall,-Wextra',
    '-I', meson.project_source_root() / 'include', '-I', meson.current_source_dir(),
    '-isystem', glib_dep.get_variable('includedir') / 'glib-2.0',
    '-isystem', glib_dep.get_variable('libdir') / 'glib-2.0/include']
  foreach arch : get_option('gpu_archs')
    nvcc_command += '-gencode=arch=compute_@0@,code=sm_@0@'.format(arch)
  endforeach
  nvcc_command += '-gencode=arch=compute_@0@,code=compute_@0@'.format(get_option('gpu_archs')[-1])
  if get_option('werror')
    nvcc_command += ['-Werror', 'all-warnings', '-Xcompiler', '-Werror']
  endif
  nvcc_command += ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']

  foreach source : cuda_sources
    kernel_sources += custom_target(input: source, command: nvcc_command,
      output: source.underscorify() + '.o', depfile: source.underscorify() + '.d')
  endforeach
endif

kernels = static_library('kernels', kernel_sources,
  c_args: library_c_args,
  include_directories: library_includes,
  dependencies: kernel_deps,
  pic: true)

# For tests, which call internal functions. Their copy of the kernels is not exported, so a plugin
# that they load binds to the shared library alone.
kernels_dep = declare_dependency(link_with: kernels, dependencies: kernel_deps,
  link_args: '-Wl,--exclude-libs,libkernels.a', include_directories: library_includes)
