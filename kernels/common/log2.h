/* A fixed-point logarithm, which gives the same result on every GPU and on the CPU. */
#pragma once

#include <glib.h>

#include "gpf/host_device.h"

#define GPF_LOG2_SCALE 256u

GPF_HOST_DEVICE guint32 gpf_count_leading_zeros(guint32 value) {
#ifdef __CUDA_ARCH__
  return __clz(value);
#else
  return __builtin_clz(value);
#endif
}

/* In units of 1 / GPF_LOG2_SCALE. Quadratic interpolation keeps the error under 0.01. */
GPF_HOST_DEVICE guint32 gpf_log2(guint32 value) {
  guint32 zeros = gpf_count_leading_zeros(value);
  guint32 fraction = value << zeros >> 23 & 255;
  return (31 - zeros) * GPF_LOG2_SCALE + fraction +
         (fraction * (GPF_LOG2_SCALE - fraction) * 89 >> 16);
}
