project('gst-gpufilters', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu2x', 'buildtype=release', 'warning_level=2',
    'pkgconfig.relocatable=true'])

cc = meson.get_compiler('c')
# The first versions with C23's nullptr and constexpr.
min_compiler_versions = {'gcc': '13', 'clang': '19'}
if cc.version().version_compare('<' + min_compiler_versions.get(cc.get_id(), '0'))
  error('The C compiler is @0@ @1@, but C23 requires GCC 13 or clang 19, or later.'.format(
      cc.get_id(), cc.version()),
    'Set CC (on Debian 12, install clang-22 and set CC=clang-22) and use a new build directory.')
endif

# GObject callbacks have fixed signatures, so unused parameters are common.
add_project_arguments('-Wno-unused-parameter', '-Wshadow', '-Wmissing-prototypes',
  '-D_GNU_SOURCE', '-DGPF_VERSION="@0@"'.format(meson.project_version()), language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

glib_dep = dependency('glib-2.0', version: '>= 2.74')
gst_deps = [
  dependency('gstreamer-1.0', version: '>= 1.22'),
  dependency('gstreamer-audio-1.0'),
  dependency('gstreamer-base-1.0'),
  dependency('gstreamer-pbutils-1.0'),
  dependency('gstreamer-video-1.0'),
]

library_includes = include_directories('include')
# A version script selects the exported symbols (see lib/), so visibility stays at its default.
library_c_args = ['-fno-semantic-interposition']

subdir('kernels')
subdir('plugins/core')
subdir('lib')
subdir('plugins')
subdir('tools')
subdir('examples')
subdir('tests')

summary('Back ends', nvcc.found() ? 'cuda, cpu' : 'cpu only (built without nvcc)')
