/* Constants of the .bz2 format, for encoders and decoders on both back ends. Fields are packed most
 * significant bit first, and only a stream starts on a byte boundary. */
#pragma once

#include <stdint.h>

#include "gpf/host_device.h"

/* A stream is "BZh", a digit for its level, its blocks, the end magic and the combined CRC. */
#define GPF_BZ_STREAM_MAGIC "BZh"
#define GPF_BZ_HEADER_BYTES 4
#define GPF_BZ_MIN_LEVEL 1
#define GPF_BZ_MAX_LEVEL 9
#define GPF_BZ_BLOCK_MAGIC UINT64_C(0x314159265359)
#define GPF_BZ_END_MAGIC UINT64_C(0x177245385090)
#define GPF_BZ_MAGIC_BITS 48
#define GPF_BZ_CRC_BITS 32

/* Maximum block size per level, in bytes after run-length encoding. */
#define GPF_BZ_LEVEL_BYTES 100000
#define GPF_BZ_MAX_BLOCK_BYTES (GPF_BZ_MAX_LEVEL * GPF_BZ_LEVEL_BYTES)

/* This many equal bytes are followed, in the same block, by a count of additional repeats. */
#define GPF_BZ_RUN_THRESHOLD 4

/* The origin pointer: the row of the unrotated block among its sorted rotations. */
#define GPF_BZ_ORIGIN_BITS 24

/* Runs of move-to-front zeros are written in the digits RUNA and RUNB. Any other position p is the
 * symbol p + 1, and the last symbol of the alphabet ends the block. */
#define GPF_BZ_RUNA 0
#define GPF_BZ_RUNB 1
#define GPF_BZ_MAX_SYMBOLS 258

/* Each group of symbols has a selector, the index of its Huffman table. */
#define GPF_BZ_GROUP_SYMBOLS 50
#define GPF_BZ_MIN_TABLES 2
#define GPF_BZ_MAX_TABLES 6
#define GPF_BZ_TABLE_COUNT_BITS 3
#define GPF_BZ_SELECTOR_COUNT_BITS 15
#define GPF_BZ_FIRST_LENGTH_BITS 5
#define GPF_BZ_MAX_CODE_LENGTH 20

/* Updates a stream's combined CRC, initially 0, with the CRC of the next block. */
GPF_HOST_DEVICE uint32_t gpf_bz_combine_crc(uint32_t combined, uint32_t block_crc) {
  return (combined << 1 | combined >> 31) ^ block_crc;
}
