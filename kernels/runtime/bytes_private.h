/* Internal GpfBytes functions, for executors. */
#pragma once

#include "gpf/bytes.h"

/* Whether `next` starts where `bytes` ends, in the same allocation. */
gboolean gpf_bytes_are_contiguous(const GpfBytes *bytes, const GpfBytes *next);

/* `size` bytes from the start of `bytes`, which may extend into contiguous slices. */
GpfBytes *gpf_bytes_extend(GpfBytes *bytes, gsize size);

/* The context whose pool allocated `bytes`, or nullptr for wrapped memory. */
GpfContext *gpf_bytes_get_context(const GpfBytes *bytes);

/* Host memory to download `size` bytes into; `context` may be nullptr or have no GPU. */
GpfBytes *gpf_bytes_new_for_download(GpfContext *context, gsize size, GError **error);
