plugin_sources = run_command('sh', '-c', 'cd "$MESON_SOURCE_ROOT/plugins" && ls *.c */*.c | grep -v ^core/',
  check: true).stdout().split()

plugin = shared_library('gstgpufilters', plugin_sources,
  dependencies: core_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
  install_rpath: '$ORIGIN/..')
