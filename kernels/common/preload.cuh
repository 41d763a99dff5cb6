/* CUDA loads a kernel on first use, which may wait for all running kernels and stall every
 * executor. Code that starts with a long kernel therefore preloads the later ones. */
#pragma once

#include "gpf/cuda/stream_scope.cuh"

namespace gpf {

/* Takes microseconds if the kernels are already loaded. */
template <typename... Kernels>
void preload_kernels(StreamScope &scope, Kernels... kernels) {
  for (const void *kernel : {reinterpret_cast<const void *>(kernels)...})
    scope.run("loading a kernel", [&](cudaStream_t) {
      cudaFuncAttributes unused;
      return cudaFuncGetAttributes(&unused, kernel);
    });
}

} // namespace gpf
