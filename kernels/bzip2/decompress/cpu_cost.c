/* Estimate of the CPU decoding cost, which depends on the block count more than on the input
 * size. */
#include "bzip2/decompress/search.h"
#include "gpf/bzip2_decompress.h"

/* The CPU takes as long for one input byte as for this many bytes of block data. */
#define BLOCK_BYTES_PER_COST_UNIT 4
/* Cost multiplier for block data that consists of long runs, as in an empty disk image. */
#define LONG_RUNS_COST_FACTOR 6
/* Upper bound of the compressed size of such a block. */
#define MAX_LONG_RUNS_BLOCK_BYTES 1024
/* The cost of a larger input is extrapolated from a prefix of this size. */
#define SAMPLE_BYTES GPF_MIB

static guint32 read_field(const GpfBytes *input, guint32 position, guint bits) {
  return gpf_bz_load_bits(input, position) >> (64 - bits);
}

/* Whether the bitmap of byte values includes 251 or above, the count of an encoder's longest
 * run. */
static gboolean has_long_counts(const GpfBytes *input, guint32 position) {
  guint32 rows = read_field(input, position, 16);
  return rows & 1 && read_field(input, position + 16 * __builtin_popcount(rows), 16) & 31;
}

static guint64 estimate_block_cost(const GpfBytes *input, guint32 start, guint32 end) {
  gboolean has_only_long_runs =
      end - start < 8 * MAX_LONG_RUNS_BLOCK_BYTES &&
      has_long_counts(input, gpf_bz_get_origin_position(start) + GPF_BZ_ORIGIN_BITS);
  return gpf_bz_estimate_length(input, start) * (has_only_long_runs ? LONG_RUNS_COST_FACTOR : 1) /
         BLOCK_BYTES_PER_COST_UNIT;
}

guint64 gpf_bzip2_estimate_cpu_cost(const GpfBytes *input) {
  g_return_val_if_fail(input != nullptr, 0);
  g_return_val_if_fail(input->memory_type != GPF_MEMORY_DEVICE, 0);

  gsize sample_size = MIN(input->size, SAMPLE_BYTES);
  g_autoptr(GArray) found = gpf_bz_find_magics(input, 0, sample_size);
  const GpfBzMagic *magics = (const GpfBzMagic *)found->data;
  guint64 block_cost = 0;
  for (guint i = 0; i < found->len; i++) {
    guint32 end = i + 1 < found->len ? gpf_bz_get_magic_position(magics[i + 1]) : G_MAXUINT32;
    if (!gpf_bz_is_end_magic(magics[i]))
      block_cost += estimate_block_cost(input, gpf_bz_get_magic_position(magics[i]), end);
  }
  return input->size +
         (block_cost > 0 ? (guint64)((double)block_cost * input->size / sample_size) : 0);
}
