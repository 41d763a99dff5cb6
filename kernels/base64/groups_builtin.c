#include "base64/groups.h"

#ifdef __x86_64__
#include "base64/groups_avx2.h"
#include "runtime/isa.h"
#define WITH_AVX2(call, fallback) (gpf_get_isa() >= GPF_ISA_AVX2 ? (call) : (fallback))
#else
#define WITH_AVX2(call, fallback) (fallback)
#endif

#define GROUPS_PER_VECTOR 8

void gpf_base64_encode_groups_builtin(const guint8 *bytes, gsize group_count, guint alphabet,
                                      guint8 *text) {
  const char *symbols = alphabet == GPF_BASE64_URL ? G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-_"
                                                   : G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/";
  for (gsize group_index = WITH_AVX2(gpf_base64_encode_avx2(bytes, group_count, alphabet, text), 0);
       group_index < group_count; group_index++) {
    guint32 bits =
        bytes[3 * group_index] << 16 | bytes[3 * group_index + 1] << 8 | bytes[3 * group_index + 2];
    for (int i = 0; i < 4; i++)
      text[4 * group_index + i] = symbols[bits >> (18 - 6 * i) & GPF_BASE64_VALUE_MASK];
  }
}

/* Whether a kind, or the OR of several, is a symbol of the run. */
static gboolean is_run_symbol(const GpfBase64Run *run, guint kind) {
  return (kind & GPF_BASE64_ALPHABET_MASK & ~run->alphabet) == 0;
}

/* Reads the kinds of the group at `offset`. Returns its end offset, or 0 if the run ends first. */
static gsize read_group(const GpfBase64Run *run, gsize offset, guint kinds[4]) {
  if (offset + 4 > run->size)
    return 0;
  for (int i = 0; i < 4; i++)
    kinds[i] = run->kinds[run->data[offset + i]];
  if (is_run_symbol(run, kinds[0] | kinds[1] | kinds[2] | kinds[3]))
    return offset + 4;

  for (int i = 0; i < 4; i++) {
    while (offset < run->size && run->kinds[run->data[offset]] == GPF_BASE64_LINE_END)
      offset++;
    kinds[i] = offset < run->size ? run->kinds[run->data[offset++]] : GPF_BASE64_INVALID;
    if (!is_run_symbol(run, kinds[i]))
      return 0;
  }
  return offset;
}

/* Decodes up to GROUPS_PER_VECTOR groups after `extent`. FALSE if the run ends first. */
static gboolean decode_scalar(const GpfBase64Run *run, GpfBase64Extent *extent, guint8 *bytes) {
  for (int group = 0; group < GROUPS_PER_VECTOR; group++) {
    guint kinds[4];
    gsize end = read_group(run, extent->size, kinds);
    if (!end)
      return FALSE;
    guint32 bits = 0;
    for (int i = 0; i < 4; i++)
      bits = bits << 6 | (kinds[i] & GPF_BASE64_VALUE_MASK);
    for (int i = 0; i < 3; i++)
      bytes[extent->symbol_count / 4 * 3 + i] = bits >> (16 - 8 * i);
    *extent = (GpfBase64Extent){end, extent->symbol_count + 4};
  }
  return TRUE;
}

/* The vector loop stops at a short or an empty line, and resumes after it. */
GpfBase64Extent gpf_base64_decode_groups_builtin(GpfBase64Run run, guint8 *bytes) {
  GpfBase64Extent extent = {0, 0};
  do
    extent = WITH_AVX2(gpf_base64_decode_avx2(run, extent, bytes), extent);
  while (decode_scalar(&run, &extent, bytes));
  return extent;
}

GpfBase64Extent gpf_base64_count_symbols(GpfBase64Run run) {
  GpfBase64Extent extent = WITH_AVX2(gpf_base64_count_avx2(run), (GpfBase64Extent){0});
  guint kinds[4];
  for (gsize end; (end = read_group(&run, extent.size, kinds)); extent.size = end)
    extent.symbol_count += 4;
  return extent;
}
