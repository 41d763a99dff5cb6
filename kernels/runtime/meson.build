kernel_sources += files('bytes.c', 'context.c', 'cpu_quota.c', 'error.c', 'executor.c', 'isa.c', 'pages.c', 'pool.c',
  'workers.c', nvcc.found() ? ['driver_cuda.c', 'memory_cuda.c'] : 'driver_none.c')
cuda_sources += 'runtime/foreign.cu'
