/* Run-time selection of vector code. Each vector function has a portable one beside it. */
#pragma once

#include <glib.h>

typedef enum { GPF_ISA_PORTABLE, GPF_ISA_AVX2, GPF_ISA_AVX512 } GpfIsa;

#ifdef __x86_64__
#define GPF_AVX2_FEATURES "avx2,bmi,bmi2,lzcnt,movbe,pclmul,popcnt"
#define GPF_TARGET_AVX2 [[gnu::target(GPF_AVX2_FEATURES)]]
#define GPF_TARGET_AVX512                                                                          \
  [[gnu::target(GPF_AVX2_FEATURES                                                                  \
                ",avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2,vpclmulqdq")]]
#endif

/* The highest level that the processor supports and that is not above the limit. Thread-safe. */
GpfIsa gpf_get_isa(void);

/* Sets the limit for the process, so that a test can run each path. The initial limit is the
 * environment variable GPF_MAX_ISA: "portable" or "avx2". */
void gpf_set_max_isa(GpfIsa max_isa);
