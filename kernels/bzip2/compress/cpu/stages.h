/* The stages of bzip2 compression on the CPU, except the block sort. Each processes one block. */
#pragma once

#include "bzip2/compress/backend.h"
#include "bzip2/compress/table_selection.h"

typedef struct {
  gsize input_size;
  guint32 encoded_size;
  guint last_run_length; /* valid if the extent reaches the end of the input */
} GpfBzExtent;

/* The longest prefix of whole runs whose run-length encoding fits in `capacity` bytes. */
GpfBzExtent gpf_bz_measure_runs(const guint8 *input, gsize input_size, guint32 capacity);

/* Run-length encodes all of `input`. May overwrite 64 bytes after the output. */
void gpf_bz_encode_runs(const guint8 *input, gsize input_size, guint8 *output);

/* Move-to-front transform and zero-run coding. Sets `info->symbol_count`, and pads the last group.
 * `symbols` holds `size` + 64 entries. Overwrites the 64 bytes before and after `last_column`. */
void gpf_bz_move_to_front(guint8 *last_column, guint32 size, GpfBzBlockInfo *info,
                          guint16 *symbols);

#define GPF_BZ_MAX_GROUPS (GPF_BZ_MAX_BLOCK_BYTES / GPF_BZ_GROUP_SYMBOLS + 1)

typedef struct {
  guint8 lengths[GPF_BZ_MAX_TABLES][GPF_BZ_MAX_SYMBOLS];
  guint8 selectors[GPF_BZ_MAX_GROUPS];
  guint32 symbol_bits; /* the size of all groups */
} GpfBzCoding;

/* Sets `coding` and `info->table_count`. */
void gpf_bz_select_tables(const guint16 *symbols, GpfBzBlockInfo *info, GpfBzCoding *coding);

/* The code lengths that compute_huffman_lengths() gives on the GPU. */
void gpf_bz_compute_code_lengths(const guint32 *weights, guint symbol_count, guint8 *lengths);

/* An upper bound of the bytes that gpf_bz_pack_block() writes. */
gsize gpf_bz_get_packed_capacity(const GpfBzBlockInfo *info, const GpfBzCoding *coding);

/* Writes the block from after its CRC, and then at least 64 zero bits. Returns the block's bits. */
guint32 gpf_bz_pack_block(const guint16 *symbols, const GpfBzBlockInfo *info,
                          const GpfBzCoding *coding, guint8 *output);

/* Writes a batch. `payloads` are the results of gpf_bz_pack_block(). `output` has tail padding. */
void gpf_bz_write_layout(const GpfBzLayout *layout, GpfBytes *const *payloads, guint8 *output);
