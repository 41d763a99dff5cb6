/* Both back ends divide the rows of a block into buckets, and traverse the linked list of rows from
 * one splitter row of each bucket. */
#pragma once

#include <stdint.h>

#include "gpf/host_device.h"

/* The splitter row of a bucket of 2^`bucket_bits` rows; the origin in the origin's bucket. It is
 * hashed because data that repeats 2^k times visits only rows that are 2^k apart, for many steps.
 */
GPF_HOST_DEVICE uint32_t gpf_bz_get_splitter(uint32_t bucket, uint32_t origin,
                                             uint32_t bucket_bits) {
  const uint32_t mixed = (bucket - (origin >> bucket_bits)) * 0x9e3779b1;
  const uint32_t hash = (mixed ^ mixed >> 15) * 0x85ebca6b >> (32 - bucket_bits);
  return (bucket << bucket_bits) + (hash + origin) % (1U << bucket_bits);
}
