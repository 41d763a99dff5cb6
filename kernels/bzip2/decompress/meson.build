kernel_sources += files('codec.c', 'framing.c', 'search.c', 'window.c')
kernel_sources += files('cpu.c', 'cpu_block.c', 'cpu_cost.c', 'cpu_huffman.c', 'cpu_links.c',
  'cpu_mtf.c', 'cpu_rle.c', 'cpu_traversal.c', 'cpu_zero_runs.c')

foreach stage : ['search', 'prescan', 'mtf', 'block_sort', 'rle', 'cuda']
  cuda_sources += 'bzip2/decompress/@0@.cu'.format(stage)
endforeach
