/* The CRC-32 of many ranges, on either back end. */
#pragma once

#include "gpf/executor.h"

G_BEGIN_DECLS

typedef struct {
  const guint8 *data; /* in the executor's memory */
  gsize size;
  guint32 crc; /* the result */
} GpfGzipCrcRange;

gboolean gpf_gzip_compute_crcs_on_cpu(GpfExecutor *executor, GpfGzipCrcRange *ranges,
                                      guint range_count, GError **error);
gboolean gpf_gzip_compute_crcs_on_gpu(GpfExecutor *executor, GpfGzipCrcRange *ranges,
                                      guint range_count, GError **error);

G_END_DECLS
