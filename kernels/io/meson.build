kernel_sources += files('read.c')
