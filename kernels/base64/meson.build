kernel_sources += files('batch_limits.c', 'decode_cpu.c', 'decoder.c', 'encode_cpu.c', 'encoder.c',
  'errors.c', 'explanatory_text.c', 'groups_builtin.c', 'lines.c')
cuda_sources += ['base64/decode_chunks.cu', 'base64/decode_cuda.cu', 'base64/decode_lines.cu',
  'base64/encode_cuda.cu']

if host_machine.cpu_family() == 'x86_64'
  kernel_sources += files('groups_avx2.c')
endif

simdutf_dep = dependency('simdutf', version: '>= 8', required: get_option('simdutf'))
if simdutf_dep.found()
  kernel_sources += files('groups_simdutf.c')
  kernel_deps += declare_dependency(dependencies: simdutf_dep, compile_args: '-DGPF_HAVE_SIMDUTF')
endif
