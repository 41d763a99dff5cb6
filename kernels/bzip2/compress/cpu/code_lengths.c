/* Optimal length-limited code lengths by package-merge. Ties are broken as on the GPU: leaves are
 * ordered by weight and then by symbol, and a leaf precedes a package of equal weight. */
#include <string.h>

#include "bzip2/compress/cpu/block_sort.h"
#include "bzip2/compress/cpu/stages.h"

#define SENTINEL G_MAXUINT32

void gpf_bz_compute_code_lengths(const guint32 *weights, guint symbol_count, guint8 *lengths) {
  GpfBzItem order[GPF_BZ_MAX_SYMBOLS], scratch[GPF_BZ_MAX_SYMBOLS];
  for (guint symbol = 0; symbol < symbol_count; symbol++)
    order[symbol] =
        gpf_bz_make_item((guint64)weights[symbol] << 32 | symbol << GPF_BZ_POSITION_BITS, symbol);
  gpf_bz_select_item_sort()(order, scratch, symbol_count);
  guint32 leaves[GPF_BZ_MAX_SYMBOLS + 1];
  for (guint i = 0; i < symbol_count; i++)
    leaves[i] = weights[gpf_bz_get_position(order[i])];
  leaves[symbol_count] = SENTINEL;

  /* Each level merges the leaves with the previous level's items, in pairs. */
  guint level_count = MIN(GPF_BZ_MAX_WRITTEN_CODE_LENGTH, symbol_count - 1);
  guint16 leaves_before[GPF_BZ_MAX_WRITTEN_CODE_LENGTH][2 * GPF_BZ_MAX_SYMBOLS + 1];
  guint32 packages[GPF_BZ_MAX_SYMBOLS + 1], items[2 * GPF_BZ_MAX_SYMBOLS];
  for (guint level = 0, package_count = 0; level < level_count; level++) {
    guint item_count = symbol_count + package_count;
    packages[package_count] = SENTINEL;
    leaves_before[level][0] = 0;
    for (guint item = 0, leaf = 0; item < item_count; item++) {
      items[item] = MIN(leaves[leaf], packages[item - leaf]);
      leaf += leaves[leaf] <= packages[item - leaf];
      leaves_before[level][item + 1] = leaf;
    }
    package_count = item_count / 2;
    for (guint i = 0; i < package_count; i++)
      packages[i] = items[2 * i] + items[2 * i + 1];
  }

  /* Select the 2n - 2 lowest-weight items of the last level. A leaf's length increases by one at
   * each level where it is selected, and a selected package selects two items of the previous
   * level. */
  guint8 sorted_lengths[GPF_BZ_MAX_SYMBOLS] = {};
  for (guint level = level_count, selected_count = 2 * symbol_count - 2; level-- > 0;) {
    guint leaf_count = leaves_before[level][selected_count];
    for (guint i = 0; i < leaf_count; i++)
      sorted_lengths[i]++;
    selected_count = 2 * (selected_count - leaf_count);
  }
  for (guint i = 0; i < symbol_count; i++)
    lengths[gpf_bz_get_position(order[i])] = sorted_lengths[i];
}
