kernel_sources += files('chunks.c', 'codec.c', 'cpu.c', 'expand_cpu.c', 'file.c', 'header.c',
  'idat.c', 'layout.c', 'unfilter_cpu.c')
foreach name : ['copy_rows', 'cuda', 'expand', 'unfilter']
  cuda_sources += 'png/decode' / name + '.cu'
endforeach
