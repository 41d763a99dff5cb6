if get_option('tests').disabled()
  subdir_done()
endif

# new-filter/ is a project of its own. This CPU-only build of it is for warnings and for clangd.
examples = [
  executable('compress', 'compress.c', dependencies: dependency('gstreamer-app-1.0')),
  shared_library('gstrot13', 'new-filter/rot13.c', dependencies: core_dep),
]
