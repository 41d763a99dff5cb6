/* Arithmetic modulo the generator polynomial of CRC-32, for both back ends. Bit i of a word is the
 * coefficient of x^i. */
#pragma once

#include <stdint.h>

#include "gpf/host_device.h"

/* Without its x^32 term. */
#define GPF_CRC_GENERATOR UINT32_C(0x04c11db7)

/* Product of two polynomials over GF(2), modulo the generator. */
GPF_HOST_DEVICE uint32_t gpf_crc_multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (int bit = 0; bit < 32; bit++, a = a << 1 ^ (a >> 31 ? GPF_CRC_GENERATOR : 0))
    product ^= b >> bit & 1 ? a : 0;
  return product;
}
