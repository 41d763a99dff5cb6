/* The loops of groups.h for x86-64 processors with AVX2. Each returns the amount that it processed,
 * and leaves the last groups to the scalar code. */
#pragma once

#include "base64/groups.h"

gsize gpf_base64_encode_avx2(const guint8 *bytes, gsize group_count, guint alphabet, guint8 *text);
GpfBase64Extent gpf_base64_decode_avx2(GpfBase64Run run, GpfBase64Extent extent, guint8 *bytes);
GpfBase64Extent gpf_base64_count_avx2(GpfBase64Run run);
