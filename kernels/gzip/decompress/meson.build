kernel_sources += files('codec.c', 'crc.c', 'framing.c', 'handoff.c', 'header.c', 'output.c',
  'tuning.c')
cuda_sources += 'gzip/decompress/crc.cu'
