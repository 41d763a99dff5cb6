#include <nvtx3/nvtx3.hpp>

#include "gpf/cuda/stream_scope.cuh"
#include "maze/backend.h"

namespace {

constexpr unsigned kThreads = 256;

/* A thread computes one cell. Bound by instruction issue rate. */
__global__ void apply_pass(GpfMazeGeneratorParameters parameters, uint32_t cell_count,
                           MazePass pass, const uint8_t *input, uint8_t *output) {
  uint32_t cell = blockIdx.x * kThreads + threadIdx.x;
  if (cell >= cell_count)
    return;
  uint32_t row = cell / parameters.size.width;
  MazeCellCursor cursor = {parameters.size, maze_get_key(&parameters, row / parameters.size.height),
                           cell % parameters.size.width, row % parameters.size.height,
                           input + cell};
  output[cell] = maze_apply_pass(pass, &parameters, cursor);
}

} // namespace

gboolean maze_run_pass_cuda(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                            guint maze_count, MazePass pass, const guint8 *input, guint8 *output,
                            GError **error) {
  NVTX3_FUNC_RANGE();
  gpf::StreamScope scope(executor, error);
  uint32_t cell_count = maze_get_area(parameters->size) * maze_count;
  scope.launch(apply_pass, {gpf::ceil_div(cell_count, kThreads), kThreads}, *parameters, cell_count,
               pass, input, output);
  return scope.wait();
}
