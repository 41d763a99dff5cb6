/* Inverse Burrows-Wheeler transform.
 *
 * A counting sort of the last column links each row to the row of the preceding byte, and the block
 * data is that linked list read backwards from the origin. One row in 32 is a splitter. Parallel
 * traversals from all splitters each copy the bytes up to the next splitter into nodes; the nodes
 * are then ranked, and their bytes scattered to the output. So each link, a random access, is
 * followed only once. */
#include <cub/block/block_scan.cuh>

#include "bzip2/decompress/splitter.h"
#include "bzip2/decompress/stages.cuh"

namespace gpf::bunzip {
namespace {

constexpr unsigned kValues = 256;
constexpr unsigned kThreads = 256, kWarps = kThreads / kWarpSize;
/* Rows per splitter. A smaller value creates more nodes. A larger one lengthens the traversals,
 * which keeps more blocks in the L2 cache at once, and a launch waits for the longest traversal. */
constexpr unsigned kBucketBits = 5, kBucketRows = 1 << kBucketBits;
/* One traversal in seven is longer than this, and continues in an additional node. */
constexpr unsigned kNodeBytes = 2 * kBucketRows;
/* Nodes are ranked by the same method, with traversals from one node in this many. */
constexpr unsigned kHeadSpacing = 32;
constexpr unsigned kTraversalsPerMultiprocessor = 512;
constexpr unsigned kOrderThreads = 1024;
constexpr unsigned kRowBits = 20;
constexpr uint32_t kRowMask = (1 << kRowBits) - 1;
constexpr uint32_t kUnassigned = ~0u;
/* A link is next_row << 8 | byte, with this bit set if next_row is a splitter. */
constexpr uint32_t kToSplitter = 1u << 31;

__host__ __device__ constexpr unsigned get_max_node_count(unsigned rows) {
  return rows / kBucketRows + rows / kNodeBytes;
}

struct Scratch {
  PerBlock<uint32_t> counts;     /* per tile and value; later the sum over all earlier tiles */
  PerBlock<uint32_t> first_rows; /* per value */
  PerBlock<uint32_t> links;
  PerBlock<uint32_t> nodes; /* next_node << 8 | size */
  PerBlock<uint8_t> node_bytes;
  PerBlock<uint32_t> offsets; /* of each node's first byte in the block data */
  PerBlock<uint32_t> node_count;
  uint32_t *started_traversals;

  Scratch(ScratchAllocator &allocator, unsigned stride)
      : counts(allocator.allocate<uint32_t>(stride / kTileBytes * kValues)),
        first_rows(allocator.allocate<uint32_t>(kValues)),
        links(allocator.allocate<uint32_t>(stride)),
        nodes(allocator.allocate<uint32_t>(get_max_node_count(stride))),
        node_bytes(allocator.allocate<uint8_t>(get_max_node_count(stride) * kNodeBytes)),
        offsets(allocator.allocate<uint32_t>(get_max_node_count(stride))),
        node_count(allocator.allocate<uint32_t>(1)),
        started_traversals(allocator.allocate<uint32_t>(1).first) {}
};

/* One warp counts the values in one tile. Bound by shared-memory atomics. */
__global__ void __launch_bounds__(kThreads) count_values(BlockBatch block_batch, Scratch scratch) {
  __shared__ uint32_t all_counts[kWarps][kValues];
  const unsigned lane = get_lane_index(), tile = blockIdx.x * kWarps + threadIdx.x / kWarpSize;
  const uint32_t end = min(block_batch.blocks[blockIdx.y].length, (tile + 1) * kTileBytes);
  if (tile * kTileBytes >= end)
    return;
  uint32_t *counts = all_counts[threadIdx.x / kWarpSize];
  for (unsigned value = lane; value < kValues; value += kWarpSize)
    counts[value] = 0;
  __syncwarp();
  const auto *words = reinterpret_cast<const uint32_t *>(block_batch.get_data(blockIdx.y));
#pragma unroll 4
  for (uint32_t row = tile * kTileBytes + 4 * lane; row < end; row += 4 * kWarpSize) {
    const uint32_t word = __ldg(words + row / 4);
    for (unsigned i = 0; i < 4; i++)
      if (row + i < end)
        atomicAdd(&counts[word >> 8 * i & 255], 1);
  }
  __syncwarp();
  for (unsigned value = lane; value < kValues; value += kWarpSize)
    scratch.counts[blockIdx.y][tile * kValues + value] = counts[value];
}

/* One thread block sums the counts of one bzip2 block, one thread per value. Bound by L2
 * latency. */
__global__ void __launch_bounds__(kValues) sum_counts(BlockBatch block_batch, Scratch scratch) {
  constexpr unsigned kLoadsInFlight = 16; /* loads in flight */
  using Scan = cub::BlockScan<uint32_t, kValues, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  const uint32_t length = block_batch.blocks[blockIdx.x].length,
                 tiles = ceil_div(length, kTileBytes);
  uint32_t *column = scratch.counts[blockIdx.x] + threadIdx.x;
  uint32_t sum = 0;
  for (unsigned first = 0; first < tiles; first += kLoadsInFlight) {
    uint32_t counts[kLoadsInFlight];
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; i++)
      counts[i] = first + i < tiles ? column[(first + i) * kValues] : 0;
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; sum += counts[i++])
      if (first + i < tiles)
        column[(first + i) * kValues] = sum;
  }
  Scan(storage).ExclusiveSum(sum, scratch.first_rows[blockIdx.x][threadIdx.x]);
  if (threadIdx.x == 0)
    *scratch.node_count[blockIdx.x] = ceil_div(length, kBucketRows);
}

/* The lanes that hold the same byte as this one. */
__device__ unsigned find_matching_lanes(uint32_t value) {
  unsigned lanes = kFullWarpMask;
#pragma unroll
  for (unsigned bit = 1; bit < kValues; bit *= 2) {
    const unsigned set = __ballot_sync(kFullWarpMask, value & bit);
    lanes &= value & bit ? set : ~set;
  }
  return lanes;
}

/* One warp links the rows of one tile, 32 at a time. Rows past the end of the block come last, so
 * they affect no other rows. Bound by issue rate. */
__global__ void __launch_bounds__(kThreads) link_rows(BlockBatch block_batch, Scratch scratch) {
  constexpr unsigned kLoadsInFlight = 4; /* loads in flight */
  __shared__ uint32_t all_next_rows[kWarps][kValues];
  const unsigned lane = get_lane_index(), tile = blockIdx.x * kWarps + threadIdx.x / kWarpSize;
  const uint32_t origin = block_batch.blocks[blockIdx.y].origin;
  const uint32_t end = min(block_batch.blocks[blockIdx.y].length, (tile + 1) * kTileBytes);
  if (tile * kTileBytes >= end)
    return;
  uint32_t *next_rows = all_next_rows[threadIdx.x / kWarpSize];
  for (unsigned value = lane; value < kValues; value += kWarpSize)
    next_rows[value] =
        scratch.first_rows[blockIdx.y][value] + scratch.counts[blockIdx.y][tile * kValues + value];

  const uint8_t *column = block_batch.get_data(blockIdx.y) + lane;
  uint32_t *links = scratch.links[blockIdx.y] + lane;
  for (uint32_t first = tile * kTileBytes; first < end; first += kLoadsInFlight * kWarpSize) {
    uint32_t values[kLoadsInFlight];
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; i++)
      values[i] = __ldg(column + first + i * kWarpSize);
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; i++) {
      const unsigned peers = find_matching_lanes(values[i]);
      __syncwarp();
      const uint32_t next = next_rows[values[i]] + __popc(peers & get_lower_lane_mask());
      __syncwarp();
      if (peers >> lane == 1)
        next_rows[values[i]] = next + 1;
      links[first + i * kWarpSize] =
          values[i] | next << 8 |
          (next == gpf_bz_get_splitter(next / kBucketRows, origin, kBucketBits) ? kToSplitter : 0);
    }
  }
}

/* A store that the L2 cache evicts first. This is __stcs(), which clang's CUDA headers lack. */
__device__ void store_streaming(uint4 *destination, const uint32_t (&words)[4]) {
  asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(destination), "r"(words[0]),
               "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

/* One thread's traversal from a splitter to the next. */
struct Traversal {
  unsigned block;
  uint32_t row, node, size;
  bool is_active = false;

  /* Traversals are indexed by block and then by bucket. */
  __device__ void start(const BlockBatch &block_batch, const Scratch &scratch,
                        unsigned traversal_index) {
    block = traversal_index / (block_batch.stride / kBucketRows);
    node = traversal_index % (block_batch.stride / kBucketRows);
    row = gpf_bz_get_splitter(node, block_batch.blocks[block].origin, kBucketBits);
    size = 0;
    const uint32_t length = block_batch.blocks[block].length;
    is_active = row < length;
    if (!is_active && node * kBucketRows < length)
      scratch.nodes[block][node] = node << 8;
  }

  /* Follows the links for one vector of bytes. */
  __device__ void advance(const Scratch &scratch) {
    auto *vector = reinterpret_cast<uint4 *>(scratch.node_bytes[block] + node * kNodeBytes + size);
    const uint32_t *links = scratch.links[block];
    uint32_t words[4] = {};
#pragma unroll
    for (unsigned i = 0; i < sizeof(uint4); i++) {
      if (is_active) {
        const uint32_t link = __ldcg(links + row);
        words[i / 4] |= (link & 255) << i % 4 * 8;
        row = link >> 8 & kRowMask;
        is_active = !(link & kToSplitter);
        size++;
      }
    }
    store_streaming(vector, words);
    if (is_active && size < kNodeBytes)
      return;
    const uint32_t next = is_active ? atomicAdd(scratch.node_count[block], 1) : row / kBucketRows;
    scratch.nodes[block][node] = next << 8 | size;
    node = next;
    size = 0;
  }
};

/* Each thread performs one traversal after another. They are assigned in order, to only as many
 * threads as hide the latency, so that the links of few blocks are in use. Bound by the L2
 * cache. */
__global__ void __launch_bounds__(kThreads) follow_links(BlockBatch block_batch, Scratch scratch) {
  const unsigned lane = get_lane_index(),
                 total = block_batch.count * (block_batch.stride / kBucketRows);
  Traversal traversal;
  for (unsigned first = 0;;) {
    const unsigned idle = __ballot_sync(kFullWarpMask, !traversal.is_active);
    if (idle == kFullWarpMask && first >= total)
      return;
    if (idle && first < total) {
      if (lane == 0)
        first = atomicAdd(scratch.started_traversals, __popc(idle));
      first = __shfl_sync(kFullWarpMask, first, 0);
      const unsigned traversal_index = first + __popc(idle & get_lower_lane_mask());
      if (!traversal.is_active && traversal_index < total)
        traversal.start(block_batch, scratch, traversal_index);
    }
    if (traversal.is_active)
      traversal.advance(scratch);
  }
}

/* One thread block ranks the nodes of one bzip2 block: a thread traverses from each head to the
 * next, and then one thread traverses the heads. If the origin's cycle omits rows, the block data
 * is that cycle repeated, and the other nodes stay kUnassigned. Bound by L2 latency. */
__global__ void __launch_bounds__(kOrderThreads)
    order_nodes(BlockBatch block_batch, Scratch scratch) {
  constexpr unsigned kMaxHeads = get_max_node_count(1 << kRowBits) / kHeadSpacing;
  __shared__ uint32_t head_links[kMaxHeads]; /* next_head << kRowBits | byte count up to it */
  __shared__ uint32_t distances[kMaxHeads];
  Block &block = block_batch.blocks[blockIdx.x];
  if (block.length == 0)
    return;
  const uint32_t *nodes = scratch.nodes[blockIdx.x];
  uint32_t *offsets = scratch.offsets[blockIdx.x];
  const uint32_t node_count = *scratch.node_count[blockIdx.x], root = block.origin / kBucketRows;
  for (uint32_t node = threadIdx.x; node < node_count; node += kOrderThreads)
    offsets[node] = kUnassigned;
  __syncthreads();

  for (uint32_t head = threadIdx.x, node;
       (node = head * kHeadSpacing + root % kHeadSpacing) < node_count; head += kOrderThreads) {
    uint32_t bytes = 0;
    do {
      offsets[node] = head << kRowBits | bytes;
      const uint32_t entry = __ldg(nodes + node);
      bytes += entry & 255;
      node = entry >> 8;
    } while (node % kHeadSpacing != root % kHeadSpacing);
    head_links[head] = node / kHeadSpacing << kRowBits | bytes;
    distances[head] = kUnassigned;
  }
  __syncthreads();

  if (threadIdx.x == 0) {
    uint32_t head = root / kHeadSpacing, bytes = 0;
    do {
      distances[head] = bytes;
      bytes += head_links[head] & kRowMask;
      head = head_links[head] >> kRowBits;
    } while (head != root / kHeadSpacing);
    block.period = bytes;
  }
  __syncthreads();

  const uint32_t last = block.period - 1;
#pragma unroll 4
  for (uint32_t node = threadIdx.x; node < node_count; node += kOrderThreads) {
    const uint32_t offset = offsets[node];
    const uint32_t distance = offset == kUnassigned ? kUnassigned : distances[offset >> kRowBits];
    offsets[node] = distance == kUnassigned ? kUnassigned : last - distance - (offset & kRowMask);
  }
}

/* One warp moves the bytes of 32 nodes, one node after another. Bound by memory latency. */
__global__ void __launch_bounds__(kThreads)
    scatter_node_bytes(BlockBatch block_batch, Scratch scratch) {
  const uint32_t lane = get_lane_index(), node = blockIdx.x * kThreads + threadIdx.x;
  const uint32_t node_count = *scratch.node_count[blockIdx.y];
  if (node - lane >= node_count)
    return;
  const uint32_t thread_offset =
      node < node_count ? scratch.offsets[blockIdx.y][node] : kUnassigned;
  const uint32_t thread_size =
      thread_offset == kUnassigned ? 0 : scratch.nodes[blockIdx.y][node] & 255;
  const uint8_t *source = scratch.node_bytes[blockIdx.y] + (node - lane) * kNodeBytes;
  uint8_t *block_data = block_batch.get_data(blockIdx.y);
#pragma unroll 2
  for (unsigned owner = 0; owner < kWarpSize; owner++, source += kNodeBytes) {
    const uint32_t offset = __shfl_sync(kFullWarpMask, thread_offset, owner);
    const uint32_t size = __shfl_sync(kFullWarpMask, thread_size, owner);
    uint8_t bytes[kNodeBytes / kWarpSize];
#pragma unroll
    for (unsigned i = 0; i < kNodeBytes / kWarpSize; i++)
      bytes[i] = i * kWarpSize + lane < size ? __ldg(source + i * kWarpSize + lane) : 0;
#pragma unroll
    for (unsigned i = 0; i < kNodeBytes / kWarpSize; i++)
      if (i * kWarpSize + lane < size)
        block_data[offset - i * kWarpSize - lane] = bytes[i];
  }
}

} // namespace

void load_sort_kernels(StreamScope &scope) {
  preload_kernels(scope, count_values, sum_counts, link_rows, follow_links, order_nodes,
                  scatter_node_bytes);
}

size_t get_sort_scratch_bytes(unsigned stride) {
  ScratchAllocator allocator(nullptr, 1);
  const Scratch measured(allocator, stride);
  return allocator.get_allocated_bytes();
}

void invert_block_sort(StreamScope &scope, const BlockBatch &block_batch, uint8_t *memory) {
  NVTX3_FUNC_RANGE();
  ScratchAllocator allocator(memory, block_batch.count);
  const Scratch scratch(allocator, block_batch.stride);
  const Shape tile_shape = {{ceil_div(block_batch.stride / kTileBytes, kWarps), block_batch.count},
                            kThreads};
  scope.launch(count_values, tile_shape, block_batch, scratch);
  scope.launch(sum_counts, {block_batch.count, kValues}, block_batch, scratch);
  scope.launch(link_rows, tile_shape, block_batch, scratch);
  scope.fill(scratch.started_traversals, 0, 1);
  scope.launch(
      follow_links,
      {scope.get_multiprocessor_count() * kTraversalsPerMultiprocessor / kThreads, kThreads},
      block_batch, scratch);
  scope.launch(order_nodes, {block_batch.count, kOrderThreads}, block_batch, scratch);
  scope.launch(
      scatter_node_bytes,
      {{ceil_div(get_max_node_count(block_batch.stride), kThreads), block_batch.count}, kThreads},
      block_batch, scratch);
}

} // namespace gpf::bunzip
