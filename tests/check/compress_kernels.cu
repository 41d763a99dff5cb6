#include "compress_kernels.h"

#include "bzip2/compress/rle.cuh"

using namespace gpf;
using namespace gpf::bzip2;

namespace {

/* A StreamScope that asserts that no CUDA error occurs. */
struct CheckedScope {
  explicit CheckedScope(GpfExecutor *executor) : scope(executor, &error) {}
  ~CheckedScope() {
    scope.wait();
    g_assert_no_error(error);
  }

  template <typename T>
  std::vector<T> read(const T *source, size_t count) {
    std::vector<T> values(count);
    scope.read(values.data(), source, count);
    g_assert_no_error(error);
    return values;
  }

  GError *error = nullptr;
  StreamScope scope;
};

Blocks upload_and_sort(StreamScope &scope, GpfBytes *block_data, const void *ranges,
                       unsigned count) {
  static_assert(sizeof(BlockRange) == sizeof(Block));
  Blocks blocks = upload_blocks(scope, static_cast<const Block *>(ranges), count);
  sort_blocks(scope, blocks, block_data->data);
  return blocks;
}

GArray *read_symbols(CheckedScope &checked, const uint16_t *symbols, uint32_t count) {
  return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(guint16)),
                             checked.read(symbols, count).data(), count);
}

} // namespace

GpfBytes *run_rle_encode(const GpfBatch *batch, guint limit, GArray *blocks, GArray *input_sizes) {
  CheckedScope checked(batch->executor);
  g_autoptr(GArray) input_blocks = g_array_new(FALSE, FALSE, sizeof(GpfBzBlock));
  RunIndex runs = measure_runs(checked.scope, *batch);
  std::vector<Block> ranges = split_input(checked.scope, runs, *batch, limit, input_blocks);
  g_array_append_vals(blocks, ranges.data(), ranges.size());
  for (guint i = 0; i < input_blocks->len; i++)
    g_array_append_val(input_sizes, g_array_index(input_blocks, GpfBzBlock, i).size);

  GpfBytes *block_data =
      checked.scope.allocate_bytes(ranges.empty() ? 0 : ranges.back().start + ranges.back().size);
  g_assert_no_error(checked.error);
  encode_runs(checked.scope, runs, block_data->data, block_data->size);
  return gpf_bytes_ref(block_data);
}

void run_block_sort(GpfExecutor *executor, GpfBytes *block_data, const GArray *ranges,
                    guint32 *origins) {
  CheckedScope checked(executor);
  Blocks blocks = upload_and_sort(checked.scope, block_data, ranges->data, ranges->len);
  for (const BlockInfo &info : checked.read(blocks.infos, blocks.count))
    *origins++ = info.origin;
}

GPtrArray *run_move_to_front(GpfExecutor *executor, GpfBytes *block_data, const GArray *ranges) {
  CheckedScope checked(executor);
  Blocks blocks = upload_and_sort(checked.scope, block_data, ranges->data, ranges->len);
  Symbols symbols = move_to_front(checked.scope, blocks, block_data->data);
  std::vector<BlockInfo> infos = checked.read(blocks.infos, blocks.count);

  GPtrArray *result =
      g_ptr_array_new_with_free_func(reinterpret_cast<GDestroyNotify>(g_array_unref));
  blocks.ranges = reinterpret_cast<const Block *>(ranges->data);
  for (unsigned i = 0; i < blocks.count; i++)
    g_ptr_array_add(
        result, read_symbols(checked, symbols.get_block_symbols(blocks, i), infos[i].symbol_count));
  return result;
}

GArray *run_table_selection(GpfExecutor *executor, GpfBytes *block_data, TestCoding *result) {
  CheckedScope checked(executor);
  Block range = {0, uint32_t(block_data->size)};
  Blocks blocks = upload_and_sort(checked.scope, block_data, &range, 1);
  Symbols symbols = move_to_front(checked.scope, blocks, block_data->data);
  HuffmanCoding coding = select_tables(checked.scope, blocks, symbols);
  EncodedBlocks encoded = measure_blocks(checked.scope, blocks, symbols, coding);

  BlockInfo info = checked.read(blocks.infos, 1)[0];
  result->table_count = info.table_count;
  result->bit_count = encoded.block_bits[0];
  memcpy(result->lengths, checked.read(coding.tables, 1)[0].lengths, sizeof result->lengths);
  checked.scope.read(result->selectors, coding.selectors, gpf_bz_get_group_count(&info));
  return read_symbols(checked, symbols.data, info.symbol_count);
}
