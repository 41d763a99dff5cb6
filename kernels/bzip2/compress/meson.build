kernel_sources += files('codec.c', 'cpu.c')
cuda_sources += [
  'bzip2/compress/block_sort.cu',
  'bzip2/compress/block_sort_encode.cu',
  'bzip2/compress/block_sort_first.cu',
  'bzip2/compress/block_sort_large.cu',
  'bzip2/compress/block_sort_small.cu',
  'bzip2/compress/cuda.cu',
  'bzip2/compress/huffman.cu',
  'bzip2/compress/mtf.cu',
  'bzip2/compress/pack.cu',
  'bzip2/compress/rle.cu',
]
