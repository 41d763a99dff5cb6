/* Marks a function that both back ends share: C on the CPU, and callable from kernels. */
#pragma once

#ifdef __CUDACC__
#define GPF_HOST_DEVICE static __host__ __device__ __forceinline__
#else
#define GPF_HOST_DEVICE static inline
#endif
