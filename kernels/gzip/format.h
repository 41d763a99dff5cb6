/* Constants of the gzip format (RFC 1952) and of BGZF (section 4.1 of the SAM specification). All
 * multi-byte fields are little-endian. */
#pragma once

/* The fixed header: ID1, ID2, CM, FLG, MTIME (4 bytes), XFL and OS. */
#define GPF_GZIP_HEADER_BYTES 10
#define GPF_GZIP_ID1 0x1f
#define GPF_GZIP_ID2 0x8b
#define GPF_GZIP_METHOD_DEFLATE 8

#define GPF_GZIP_FLAG_TEXT 0x01
#define GPF_GZIP_FLAG_HEADER_CRC 0x02
#define GPF_GZIP_FLAG_EXTRA 0x04
#define GPF_GZIP_FLAG_NAME 0x08
#define GPF_GZIP_FLAG_COMMENT 0x10
#define GPF_GZIP_FLAGS_RESERVED 0xe0

#define GPF_GZIP_XFL_SMALLEST 2
#define GPF_GZIP_XFL_FASTEST 4
#define GPF_GZIP_OS_UNIX 3
#define GPF_GZIP_OS_UNKNOWN 255

/* The CRC-32 and the size, modulo 2^32, of the uncompressed data. */
#define GPF_GZIP_TRAILER_BYTES 8

/* A BGZF header's extra field has one subfield, "BC", which holds the member's size minus 1. */
#define GPF_BGZF_HEADER_BYTES 18
/* The input of a member, as in htslib. If stored, it still fits the maximum member of 64 KiB. */
#define GPF_BGZF_INPUT_BYTES 0xff00
