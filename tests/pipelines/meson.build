pipeline_tests = run_command(find_sources, '--pytest', check: true).stdout().split()

pytest = find_program('pytest-3', 'pytest', required: get_option('tests'))
if not pytest.found()
  subdir_done()
endif

# Meson's `env` would override the user's GPF_DATA_DIR, so a shell applies the default.
shell = find_program('sh')
default_data_directory = meson.project_source_root() / '../shared/data'

foreach name : pipeline_tests
  foreach backend, env : backend_envs
    test('pipelines-' + name, shell,
      args: ['-c', 'GPF_DATA_DIR=${GPF_DATA_DIR:-$0} exec "$@"', default_data_directory,
        pytest.full_path(), '-p', 'no:terminal', '--tap', files('test_@0@.py'.format(name))],
      suite: [backend, 'pipelines', 'pipelines-' + name in slow_tests ? 'slow' : []],
      protocol: 'tap', env: env, timeout: 600,
      depends: [plugin, commands, examples, check_executables])
  endforeach
endforeach
