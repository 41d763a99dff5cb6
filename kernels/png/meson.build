kernel_sources += files('band_deflate.c', 'band_plan.c', 'codec.c', 'container.c', 'convert_cpu.c',
  'cpu.c', 'encode.c', 'filter_cpu.c', 'filter_selection_cpu.c', 'graphics_deflate.c',
  'photo_deflate.c', 'photo_span_avx512.c', 'pixels.c')
kernel_deps += dependency('libpng', version: '>= 1.6')
foreach name : ['convert', 'cuda', 'filter', 'filter_selection', 'idat']
  cuda_sources += 'png' / name + '.cu'
endforeach

subdir('decode')
