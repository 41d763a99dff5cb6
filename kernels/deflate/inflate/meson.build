kernel_sources += files('cpu.c', 'decoder.c', 'fast_loop.c', 'inflater.c', 'markers.c', 'search.c',
  'speculation.c', 'status.c', 'streams.c', 'tables.c')

foreach stage : ['search', 'measure', 'expand', 'resolve', 'input_view', 'cuda']
  cuda_sources += 'deflate/inflate/@0@.cu'.format(stage)
endforeach
