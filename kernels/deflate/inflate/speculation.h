/* Step 1 of the inflater on the CPU. */
#pragma once

#include "deflate/inflate/backend.h"

/* Appends the chunks of `input`, in host memory, to `job->chunks`. Their symbols, with markers, are
 * in the GpfBytes at `storage_index` in the returned array, from the element `storage_offset`. If
 * memory is short, there are fewer chunks. */
GPtrArray *gpf_inflate_speculate_on_cpu(GpfInflateJob *job, const GpfBytes *input,
                                        const GpfInflaterOptions *options);
