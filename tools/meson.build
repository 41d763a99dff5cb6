# The path from bindir to libdir is relative, so that an installed prefix can be moved.
command_rpath = '$ORIGIN' / run_command('realpath', '-ms',
  '--relative-to', get_option('prefix') / get_option('bindir'),
  get_option('prefix') / get_option('libdir'), check: true).stdout().strip()

devices = executable('gpf-devices', 'devices.c', dependencies: library_dep,
  install: true, install_rpath: command_rpath)
commands = [devices]

subdir('frontend')
foreach name, command : {
  'gpf-bzip2': {'sources': ['bzip2.c'], 'aliases': ['bunzip2', 'bzcat']},
  'gpf-gzip': {'sources': ['gzip.c', 'gzip_report.c'], 'aliases': ['gunzip', 'zcat']},
}
  commands += executable(name, command['sources'], dependencies: frontend_dep,
    install: true, install_rpath: command_rpath)
  install_man(name + '.1')
  foreach alias : command['aliases']
    install_symlink('gpf-' + alias, pointing_to: name, install_dir: get_option('bindir'))
    install_symlink('gpf-@0@.1'.format(alias), pointing_to: name + '.1',
      install_dir: get_option('mandir') / 'man1')
  endforeach
endforeach
