#include "runtime/isa.h"

static constexpr int ISA_UNKNOWN = -1;
static int selected_isa = ISA_UNKNOWN; /* atomic */

static GpfIsa detect_isa(void) {
#ifdef __x86_64__
  /* Every processor with AVX2 and BMI2 also has BMI, LZCNT, MOVBE and POPCNT, and every one with
   * VBMI2 has the earlier AVX-512 extensions. */
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
      __builtin_cpu_supports("pclmul"))
    return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("vpclmulqdq")
               ? GPF_ISA_AVX512
               : GPF_ISA_AVX2;
#endif
  return GPF_ISA_PORTABLE;
}

void gpf_set_max_isa(GpfIsa max_isa) {
  g_atomic_int_set(&selected_isa, MIN(detect_isa(), max_isa));
}

GpfIsa gpf_get_isa(void) {
  if (g_atomic_int_get(&selected_isa) == ISA_UNKNOWN) {
    const char *limit = g_getenv("GPF_MAX_ISA");
    gpf_set_max_isa(g_strcmp0(limit, "portable") == 0 ? GPF_ISA_PORTABLE
                    : g_strcmp0(limit, "avx2") == 0   ? GPF_ISA_AVX2
                                                      : GPF_ISA_AVX512);
  }
  return g_atomic_int_get(&selected_isa);
}
