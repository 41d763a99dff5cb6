#include <nvtx3/nvtx3.hpp>

#include "gpf/cuda/stream_scope.cuh"
#include "maze/backend.h"

namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kCellsPerThread = 16;
/* More pixels per thread would spread a warp's stores over too many sectors. */
constexpr unsigned kPixelsPerThread = 4;

/* A thread tests 16 cells at a stride of kThreads. Bound by load throughput. */
__global__ void find_paths(GpfMazes mazes, uint8_t *has_path) {
  uint32_t area = maze_get_area(mazes.size);
  for (unsigned item = 0; item < kCellsPerThread; item++) {
    uint32_t cell = (blockIdx.x * kCellsPerThread + item) * kThreads + threadIdx.x;
    if (cell < area * mazes.count && mazes.cells[cell] & GPF_MAZE_PATH)
      has_path[cell / area] = TRUE;
  }
}

/* A thread draws 32 bits of a row. Bound by issue rate. */
__global__ void draw_strip(MazeCanvas canvas, unsigned depth, GpfPngStrip strip,
                           unsigned row_words) {
  uint64_t index = uint64_t(blockIdx.x) * kThreads + threadIdx.x;
  uint64_t row = index / row_words;
  unsigned word = index % row_words;
  if (row >= strip.row_count)
    return;
  MazeRowRasterizer rasterizer =
      maze_make_rasterizer(&canvas, strip.first_row + row, word * (32 / depth));
  reinterpret_cast<uint32_t *>(strip.rows + row * strip.stride)[word] =
      maze_rasterize_word(&rasterizer, &canvas, depth);
}

/* A thread draws four pixels of a row. Bound by issue rate; much faster than the download. */
__global__ void draw_frames(MazeCanvas canvas, MazeFrameFormat format, unsigned row_threads,
                            uint8_t *frames) {
  uint64_t index = uint64_t(blockIdx.x) * kThreads + threadIdx.x;
  uint64_t row = index / row_threads;
  unsigned x = index % row_threads * kPixelsPerThread;
  if (row >= uint64_t(canvas.height) * canvas.mazes.count)
    return;
  MazeRowRasterizer rasterizer = maze_make_rasterizer(&canvas, row, x);
  maze_rasterize_span(&rasterizer, &canvas, &format, x, min(x + kPixelsPerThread, canvas.width),
                      frames + row * format.stride);
}

} // namespace

gboolean maze_find_paths_cuda(GpfExecutor *executor, const GpfMazes *mazes, guint8 *has_path,
                              GError **error) {
  NVTX3_FUNC_RANGE();
  gpf::StreamScope scope(executor, error);
  auto *device_has_path = scope.allocate<uint8_t>(mazes->count);
  scope.fill(device_has_path, FALSE, mazes->count);
  scope.launch(
      find_paths,
      gpf::make_linear_shape(
          gpf::ceil_div(maze_get_area(mazes->size) * mazes->count, kCellsPerThread), kThreads),
      *mazes, device_has_path);
  return scope.read(has_path, device_has_path, mazes->count);
}

gboolean maze_draw_strip_cuda(GpfExecutor *executor, const MazeCanvas *canvas, guint depth,
                              const GpfPngStrip *strip, GError **error) {
  NVTX3_FUNC_RANGE();
  gpf::StreamScope scope(executor, error);
  unsigned row_words = gpf::ceil_div(canvas->width * depth, 32u);
  scope.launch(draw_strip, gpf::make_linear_shape(strip->row_count * row_words, kThreads), *canvas,
               depth, *strip, row_words);
  return scope.wait();
}

gboolean maze_draw_frames_cuda(GpfExecutor *executor, const MazeCanvas *canvas,
                               const MazeFrameFormat *format, guint8 *frames, GError **error) {
  NVTX3_FUNC_RANGE();
  gpf::StreamScope scope(executor, error);
  unsigned row_threads = gpf::ceil_div(canvas->width, kPixelsPerThread);
  scope.launch(draw_frames,
               gpf::make_linear_shape(uint64_t(canvas->height) * canvas->mazes.count * row_threads,
                                      kThreads),
               *canvas, *format, row_threads, frames);
  return scope.wait();
}
