/* The interface between the element and its CUDA back end. */
#pragma once

#include <gpf/codec.h>
#include <gpf/host_device.h>

G_BEGIN_DECLS

/* Shared by the CPU and CUDA back ends. */
GPF_HOST_DEVICE guint8 rot13_rotate_byte(guint8 c) {
  unsigned letter_index = (c | 0x20U) - 'a';
  return letter_index < 13 ? c + 13 : letter_index < 26 ? c - 13 : c;
}

gboolean rot13_transform_cuda(GpfExecutor *executor, const GpfBytes *input, GpfBytes *output,
                              GError **error);

G_END_DECLS
