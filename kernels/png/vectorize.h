/* Compiles plain loops once for each instruction set, for the compiler to vectorize. */
#pragma once

#include "runtime/isa.h"

/* Defines `void name parameters`, which calls `function arguments`. The function and all that it
 * calls are inlined, so constant arguments specialize them. */
#ifdef __x86_64__
#define GPF_DEFINE_VECTORIZED(name, function, parameters, arguments)                               \
  [[gnu::flatten]] GPF_TARGET_AVX512 static void name##_avx512 parameters {                        \
    function arguments;                                                                            \
  }                                                                                                \
  [[gnu::flatten]] GPF_TARGET_AVX2 static void name##_avx2 parameters {                            \
    function arguments;                                                                            \
  }                                                                                                \
  [[gnu::flatten]] static void name##_portable parameters {                                        \
    function arguments;                                                                            \
  }                                                                                                \
  void name parameters {                                                                           \
    static typeof(name) *const versions[] = {[GPF_ISA_PORTABLE] = name##_portable,                 \
                                             [GPF_ISA_AVX2] = name##_avx2,                         \
                                             [GPF_ISA_AVX512] = name##_avx512};                    \
    versions[gpf_get_isa()] arguments; /* NOLINT(bugprone-macro-parentheses) */                    \
  }
#else
#define GPF_DEFINE_VECTORIZED(name, function, parameters, arguments)                               \
  [[gnu::flatten]] void name parameters {                                                          \
    function arguments;                                                                            \
  }
#endif

/* For a function under GPF_DEFINE_VECTORIZED(). Clang's `flatten` inlines only direct calls. */
#define GPF_VECTOR_INLINE [[gnu::always_inline]] static inline
