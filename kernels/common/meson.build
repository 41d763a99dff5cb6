kernel_sources += files('crc_cpu.c')
cuda_sources += ['common/adler32.cu', 'common/crc.cu']
