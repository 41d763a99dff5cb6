# The two shared libraries. They are not built in plugins/, where GStreamer would scan them.

# The public API: these headers are installed, and the functions that they declare are exported.
kernel_public_headers = files(
  '../include/gpf/bytes.h',
  '../include/gpf/bzip2_compress.h',
  '../include/gpf/bzip2_decompress.h',
  '../include/gpf/codec.h',
  '../include/gpf/context.h',
  '../include/gpf/devices.h',
  '../include/gpf/error.h',
  '../include/gpf/executor.h',
  '../include/gpf/gzip_compress.h',
  '../include/gpf/gzip_decompress.h',
  '../include/gpf/host_device.h',
  '../include/gpf/policy.h',
  '../include/gpf/session.h',
)
cuda_public_headers = files(
  '../include/gpf/cuda/driver.h',
  '../include/gpf/cuda/stream_scope.cuh',
)
core_public_headers = files(
  '../plugins/core/accelerated.h',
  '../plugins/core/bytefilter.h',
  '../plugins/core/errors.h',
)

api_name = 'gst-gpufilters-1.0'
install_headers(kernel_public_headers, subdir: api_name / 'gpf')
install_headers(cuda_public_headers, subdir: api_name / 'gpf/cuda')
install_headers(core_public_headers, subdir: api_name / 'core')
install_data('../tools/find-cuda-toolkit', '../tools/select-host-compiler',
  install_dir: get_option('datadir') / api_name)

libraries = {}
foreach name, parts : {
  'gpufilters': {
    'archive': kernels,
    'public_headers': kernel_public_headers + cuda_public_headers,
    'header_directory': 'include/gpf',
    'dependencies': kernel_deps,
  },
  'gstgpufilters': {
    'archive': core,
    'public_headers': core_public_headers,
    'header_directory': 'plugins/core',
    'dependencies': gst_deps,
  },
}
  version_script = custom_target(output: name + '.map', capture: true,
    input: [parts['archive'], parts['public_headers']],
    command: [find_program('../tools/generate_version_script.py'), find_program('nm'),
      meson.project_version(), meson.project_source_root() / parts['header_directory'], '@INPUT@'])
  libraries += {name: shared_library(name + '-1.0',
    version: meson.project_version(),
    link_whole: parts['archive'],
    link_with: libraries.get('gpufilters', []),
    dependencies: parts['dependencies'],
    # -Bsymbolic-functions makes internal calls direct. nodelete keeps the library loaded after
    # dlclose(), since registered GTypes and the CUDA runtime's threads refer to its code.
    link_args: ['-Wl,--version-script=' + version_script.full_path(), '-Wl,-Bsymbolic-functions',
      '-Wl,-z,nodelete'],
    link_depends: version_script,
    install: true,
    install_rpath: libraries == {} ? '' : '$ORIGIN')}
endforeach

library_dep = declare_dependency(link_with: libraries['gpufilters'], dependencies: glib_dep,
  include_directories: library_includes)
core_dep = declare_dependency(link_with: libraries['gstgpufilters'],
  dependencies: [library_dep, gst_deps], include_directories: core_includes)

# The libraries are given as flags, because for a target Meson would add its private dependencies,
# whose development files users do not need.
pkgconfig = import('pkgconfig')
pkgconfig.generate(name: 'gpufilters-1.0',
  description: 'Codecs with CUDA and CPU back ends, and their scheduler',
  requires: 'glib-2.0',
  subdirs: api_name,
  libraries: ['-L${libdir}', '-lgpufilters-1.0',
    get_option('prefix') == '/usr' ? [] : '-Wl,-rpath,${libdir}'],
  variables: {
    'cuda': nvcc.found().to_string(),
    'cudart': cudart,
    'gpu_archs': ','.join(get_option('gpu_archs')),
    'find_cuda_toolkit': '${prefix}' / get_option('datadir') / api_name / 'find-cuda-toolkit',
    'select_host_compiler': '${prefix}' / get_option('datadir') / api_name / 'select-host-compiler',
  })
pkgconfig.generate(name: api_name,
  description: 'Base class for GStreamer byte filters with CUDA and CPU back ends',
  requires: ['gpufilters-1.0', 'gstreamer-1.0'],
  subdirs: api_name,
  libraries: ['-L${libdir}', '-lgstgpufilters-1.0'])
