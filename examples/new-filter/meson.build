# A filter outside the gst-gpufilters tree. Copy this directory, then:
#
#   meson setup build && ninja -C build
#   echo Hello | GST_PLUGIN_PATH=build gst-launch-1.0 -q fdsrc ! rot13 ! base64enc ! fdsink | cat
project('gst-rot13', 'c',
  version: '1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu2x', 'buildtype=release'])

cc = meson.get_compiler('c')
gst_gpufilters_dep = dependency('gst-gpufilters-1.0')
gpufilters_dep = dependency('gpufilters-1.0')
sources = ['rot13.c']
dependencies = [gst_gpufilters_dep]

nvcc = find_program('nvcc', dirs: ['/usr/local/cuda/bin'],
  required: get_option('cuda').require(gpufilters_dep.get_variable('cuda') == 'true',
    error_message: 'gst-gpufilters was built without CUDA'))
if nvcc.found()
  toolkit = run_command(gpufilters_dep.get_variable('find_cuda_toolkit'), nvcc.full_path(),
    check: true).stdout().strip()

  # nvcc rejects a host compiler that is newer than itself, which the default one may be.
  selection = run_command(gpufilters_dep.get_variable('select_host_compiler'), nvcc.full_path(),
    check: false)
  assert(selection.returncode() == 0, selection.stderr())
  host_compiler = selection.stdout().strip()

  # The same GPU architectures as the installed library.
  gpu_archs = gpufilters_dep.get_variable('gpu_archs').split(',')
  nvcc_args = ['-ccbin', host_compiler, '-std=c++20', '-O3', '-lineinfo',
    '-Xcompiler', '-fPIC,-fvisibility=hidden',
    '-I', gpufilters_dep.get_variable('includedir') / 'gst-gpufilters-1.0',
    '-isystem', dependency('glib-2.0').get_variable('includedir') / 'glib-2.0',
    '-isystem', dependency('glib-2.0').get_variable('libdir') / 'glib-2.0/include',
    '-gencode=arch=compute_@0@,code=compute_@0@'.format(gpu_archs[-1])]
  foreach arch : gpu_archs
    nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(arch)
  endforeach
  sources += custom_target(input: 'rot13.cu', output: 'rot13_cu.o', depfile: 'rot13_cu.d',
    command: [nvcc, nvcc_args, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])

  libstdcxx = run_command(host_compiler, '-print-file-name=libstdc++.a', check: true)
  dependencies += declare_dependency(
    compile_args: '-DROT13_HAVE_CUDA',
    link_args: [libstdcxx.stdout().strip(), '-static-libgcc', '-Wl,--exclude-libs,ALL'],
    dependencies: cc.find_library(gpufilters_dep.get_variable('cudart'),
      dirs: [toolkit / 'lib64', toolkit / 'lib']))
endif

shared_library('gstrot13', sources,
  dependencies: dependencies,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0')

summary('Back ends', nvcc.found() ? 'cuda, cpu' : 'cpu only')
