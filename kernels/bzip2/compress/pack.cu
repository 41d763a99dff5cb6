/* Bit packing. Blocks are measured first, so that each is written directly at its final bit
 * offset. */
#include <cub/block/block_scan.cuh>

#include "bzip2/compress/stages.cuh"
#include "common/bit_writer.cuh"

namespace gpf::bzip2 {
namespace {

constexpr unsigned kThreads = 256;

using Writer = BitWriter<BitOrder::kMsbFirst>;
using Scan = cub::BlockScan<uint32_t, kThreads>;

struct BitCounter {
  uint32_t bit_count = 0;

  __device__ void put(uint32_t, unsigned length) { bit_count += length; }
};

/* The selector list after two consecutive ranges of selectors, from the partial list of each. */
struct ComposeSelectorLists {
  __device__ uint32_t operator()(uint32_t earlier, uint32_t later) const {
    for (unsigned i = GPF_BZ_MAX_TABLES; i-- > 0;)
      if (unsigned entry = later >> 4 * i & 15)
        gpf_bz_encode_selector(&earlier, entry - 1);
    return earlier;
  }
};

/* This thread's range of `count` items. */
struct ThreadRange {
  uint32_t first, end;

  __device__ explicit ThreadRange(uint32_t count)
      : first(min(threadIdx.x * ceil_div(count, kThreads), count)),
        end(min(first + ceil_div(count, kThreads), count)) {}
};

template <typename Sink>
__device__ void put_bits(Sink &sink, GpfBzBits bits) {
  sink.put(bits.value, bits.bit_count);
}

/* Appends the sections of a block in order. Every thread contributes a bit string to each
 * section. */
class SectionWriter {
public:
  __device__ SectionWriter(Scan::TempStorage &scan, uint32_t *output, uint64_t first_bit)
      : scan_(scan), output_(output), first_bit_(first_bit) {}

  __device__ uint32_t get_bit_count() const { return bit_count_; }

  /* Returns the offset of this thread's bits in the block. */
  __device__ uint32_t reserve_bits(uint32_t thread_bits) {
    uint32_t prefix, total;
    __syncthreads();
    Scan(scan_).ExclusiveSum(thread_bits, prefix, total);
    bit_count_ += total;
    return bit_count_ - total + prefix;
  }

  template <typename Emit>
  __device__ void append_section(Emit emit) {
    BitCounter counter;
    emit(counter);
    uint32_t bit = reserve_bits(counter.bit_count);
    if (output_) {
      Writer writer(output_, first_bit_ + bit);
      emit(writer);
      writer.finish();
    }
  }

private:
  Scan::TempStorage &scan_;
  uint32_t *output_;
  uint64_t first_bit_;
  uint32_t bit_count_ = 0;
};

/* Measures all fields before a block's symbols, and writes them unless `output` is null. */
__device__ SectionWriter encode_block_header(const Blocks &blocks, HuffmanCoding coding,
                                             uint32_t *output, uint64_t first_bit) {
  __shared__ Scan::TempStorage scan;
  const BlockInfo &info = blocks.infos[blockIdx.x];
  const uint8_t *selectors = coding.selectors + Symbols::get_first_group(blocks, blockIdx.x);
  ThreadRange groups(gpf_bz_get_group_count(&info));
  uint32_t first_list = 0;
  for (uint32_t i = groups.first; i < groups.end; i++)
    gpf_bz_encode_selector(&first_list, selectors[i]);
  Scan(scan).ExclusiveScan(first_list, first_list, GPF_BZ_INITIAL_SELECTOR_LIST,
                           ComposeSelectorLists());

  SectionWriter sections(scan, output, first_bit);
  sections.append_section([&](auto &sink) {
    for (unsigned i = 0; threadIdx.x == 0 && i < GPF_BZ_HEADER_FIELD_COUNT; i++)
      put_bits(sink, gpf_bz_get_header_field(&info, i));
    uint32_t list = first_list;
    for (uint32_t i = groups.first; i < groups.end; i++)
      put_bits(sink, gpf_bz_encode_selector(&list, selectors[i]));
  });
  unsigned alphabet_size = gpf_bz_get_alphabet_size(&info);
  ThreadRange lengths(info.table_count * alphabet_size);
  sections.append_section([&](auto &sink) {
    for (uint32_t i = lengths.first; i < lengths.end; i++) {
      const uint8_t *table = coding.tables[blockIdx.x].lengths[i / alphabet_size];
      put_bits(sink, gpf_bz_encode_code_length(table, i % alphabet_size));
      sink.put(0, 1);
    }
  });
  return sections;
}

/* One thread block computes one block's size and the bit offsets of its groups. Bound by
 * latency. */
__global__ void __launch_bounds__(kThreads)
    measure_block_bits(Blocks blocks, HuffmanCoding coding, uint32_t *group_starts,
                       uint32_t *block_bits) {
  SectionWriter sections = encode_block_header(blocks, coding, nullptr, 0);
  uint32_t first_group = Symbols::get_first_group(blocks, blockIdx.x);
  ThreadRange groups(gpf_bz_get_group_count(&blocks.infos[blockIdx.x]));
  uint32_t bit = 0;
  for (uint32_t i = first_group + groups.first; i < first_group + groups.end; i++)
    bit += __ldg(coding.group_bits + i);
  bit = sections.reserve_bits(bit);
  for (uint32_t i = first_group + groups.first; i < first_group + groups.end; i++) {
    group_starts[i] = bit;
    bit += __ldg(coding.group_bits + i);
  }
  if (threadIdx.x == 0)
    block_bits[blockIdx.x] = sections.get_bit_count();
}

/* One thread block writes one block's header, selectors and tables. Bound by latency. */
__global__ void __launch_bounds__(kThreads)
    write_block_headers(Blocks blocks, HuffmanCoding coding, const GpfBzBlock *layout_blocks,
                        uint32_t *output) {
  encode_block_header(blocks, coding, output, layout_blocks[blockIdx.x].first_bit);
}

/* One thread writes one group. Bound by shared-memory lookups, and by atomics if the data
 * compresses poorly. */
__global__ void __launch_bounds__(kThreads)
    write_groups(Blocks blocks, Symbols symbols, HuffmanCoding coding, const uint32_t *group_starts,
                 const GpfBzBlock *layout_blocks, uint32_t *output) {
  __shared__ uint32_t codes[GPF_BZ_MAX_TABLES][kPaddingSymbol + 1]; /* code << 8 | length */
  const BlockInfo &info = blocks.infos[blockIdx.y];
  if (blockIdx.x * kThreads >= gpf_bz_get_group_count(&info))
    return;
  const Tables &tables = coding.tables[blockIdx.y];
  unsigned alphabet_size = gpf_bz_get_alphabet_size(&info);
  for (unsigned table = 0; table < info.table_count; table++)
    for (unsigned symbol = threadIdx.x; symbol <= kPaddingSymbol; symbol += kThreads)
      codes[table][symbol] = symbol < alphabet_size
                                 ? tables.codes[table][symbol] << 8 | tables.lengths[table][symbol]
                                 : 0;
  __syncthreads();

  uint32_t group = blockIdx.x * kThreads + threadIdx.x;
  if (group >= gpf_bz_get_group_count(&info))
    return;
  uint32_t index = Symbols::get_first_group(blocks, blockIdx.y) + group;
  const uint32_t *table = codes[coding.selectors[index]];
  Writer writer(output, layout_blocks[blockIdx.y].first_bit + group_starts[index]);
  SymbolGroup(symbols.get_block_symbols(blocks, blockIdx.y), group).for_each([&](unsigned symbol) {
    writer.put(table[symbol] >> 8, uint8_t(table[symbol]));
  });
  writer.finish();
}

/* A thread writes one field. */
__global__ void __launch_bounds__(kThreads)
    write_fields(const GpfBzField *fields, uint32_t field_count, uint32_t *output) {
  uint32_t index = blockIdx.x * kThreads + threadIdx.x;
  if (index < field_count) {
    Writer writer(output, fields[index].first_bit);
    writer.put(fields[index].value, fields[index].bit_count);
    writer.finish();
  }
}

} // namespace

EncodedBlocks measure_blocks(StreamScope &scope, const Blocks &blocks, Symbols symbols,
                             HuffmanCoding coding) {
  NVTX3_FUNC_RANGE();
  EncodedBlocks encoded = {blocks, symbols, coding,
                           scope.allocate<uint32_t>(Symbols::get_group_capacity(blocks)),
                           scope.allocate<uint32_t>(blocks.count, GPF_MEMORY_PINNED)};
  scope.launch(measure_block_bits, {blocks.count, kThreads}, blocks, coding, encoded.group_starts,
               encoded.block_bits);
  return encoded;
}

GpfBytes *pack_blocks(StreamScope &scope, const EncodedBlocks &encoded, const GpfBzLayout &layout) {
  NVTX3_FUNC_RANGE();
  GpfBytes *output = scope.allocate_bytes(layout.size);
  if (!output)
    return nullptr;
  auto *words = reinterpret_cast<uint32_t *>(output->data);
  scope.fill(words, 0, ceil_div(layout.size, sizeof *words));
  scope.launch(write_fields, make_linear_shape(layout.field_count, kThreads),
               scope.upload(layout.fields, layout.field_count), layout.field_count, words);

  const GpfBzBlock *layout_blocks = scope.upload(layout.blocks, layout.block_count);
  uint32_t max_groups = encoded.blocks.max_block_size / GPF_BZ_GROUP_SYMBOLS + 1;
  scope.launch(write_block_headers, {layout.block_count, kThreads}, encoded.blocks, encoded.coding,
               layout_blocks, words);
  scope.launch(write_groups, {{ceil_div(max_groups, kThreads), layout.block_count}, kThreads},
               encoded.blocks, encoded.symbols, encoded.coding, encoded.group_starts, layout_blocks,
               words);
  return output;
}

} // namespace gpf::bzip2
