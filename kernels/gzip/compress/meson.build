kernel_sources += files('codec.c', 'cpu.c', 'framing.c')
cuda_sources += 'gzip/compress/cuda.cu'
