gst_check_dep = dependency('gstreamer-check-1.0', required: get_option('tests'))
if not gst_check_dep.found()
  subdir_done()
endif
test_deps = [gst_deps, gst_check_dep, dependency('gstreamer-app-1.0'), kernels_dep,
  cc.find_library('bz2', has_headers: 'bzlib.h'), dependency('zlib'), dependency('libpng')]
find_sources = find_program('find-sources')
kernel_headers = include_directories('../kernels')

# Every test runs once for each back end, in the suite of that name. GPF_DEBUG_MEMORY is inherited,
# so by default the tests run with memory pools, like any other program.
backend_envs = {}
foreach backend : ['cpu', 'cuda']
  backend_envs += {backend: {
    'CC': ' '.join(cc.cmd_array()),
    'GPF_BACKEND': backend,
    'GPF_BUILD_DIR': meson.project_build_root(),
    'GST_PLUGIN_PATH': meson.project_build_root() / 'plugins',
    'GST_REGISTRY': meson.project_build_root() / 'registry.bin',
  }}
endforeach

# The tests in the suite `slow` cover scheduling rather than kernels, or take a minute in the CUDA
# simulator. CI's second pass over the CUDA tests, with GPF_DEBUG_MEMORY, omits them.
slow_tests = ['filter_lifecycle', 'preroll', 'pipelines-backends', 'pipelines-examples',
  'pipelines-fallback', 'pipelines-install', 'pipelines-png', 'pipelines-transparency']

if get_option('b_sanitize') == 'thread'
  subdir('tsan')
endif
subdir('check')
subdir('pipelines')
subdir('benchmarks')
subdir('fuzz')
