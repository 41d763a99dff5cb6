/**
 * SECTION:element-rot13
 *
 * A template for a new byte filter. The base class handles batching, memory transfers, framing and
 * events.
 *
 * |[
 * echo Hello | gst-launch-1.0 -q fdsrc ! rot13 ! fdsink | cat
 * ]|
 */
#include "rot13.h"

#include <core/bytefilter.h>

static gboolean rot13_transform_cpu(GpfExecutor *executor, const GpfBytes *input, GpfBytes *output,
                                    GError **error) {
  for (gsize i = 0; i < input->size; i++)
    output->data[i] = rot13_rotate_byte(input->data[i]);
  return TRUE;
}

#ifndef ROT13_HAVE_CUDA
/* The library may have CUDA although this filter was built without it. On this error, backend=auto
 * repeats the batch on the CPU. */
gboolean rot13_transform_cuda(GpfExecutor *executor, const GpfBytes *input, GpfBytes *output,
                              GError **error) {
  g_set_error(error, GPF_ERROR, GPF_ERROR_NO_GPU, "rot13 was built without CUDA.");
  return FALSE;
}
#endif

static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  return (GpfBatchLimits){.max_in_flight = 3, .max_bytes = 4 * GPF_MIB, .max_segments = 1024};
}

/* Runs concurrently for several batches. State shared between batches requires gpf_batch_enter().
 */
static gboolean process_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  g_autoptr(GpfBytes) output = gpf_executor_alloc(batch->executor, batch->input->size, error);
  auto transform = gpf_executor_get_backend(batch->executor) == GPF_BACKEND_CUDA
                       ? rot13_transform_cuda
                       : rot13_transform_cpu;
  if (!output || !transform(batch->executor, batch->input, output, error))
    return FALSE;

  g_autofree gsize *end_offsets = g_new(gsize, batch->segment_count);
  guint end_count = 0;
  for (guint i = 0; i < batch->segment_count; i++)
    if (batch->segments[i].last)
      end_offsets[end_count++] = batch->segments[i].offset + batch->segments[i].size;
  return gpf_batch_emit(batch, output, end_offsets, end_count, error);
}

static GpfCodec *new_codec(GstGpfByteFilter *filter, const GstGpfInputInfo *input, GError **error) {
  GpfCodec codec = {.get_batch_limits = get_batch_limits,
                    .process = process_batch,
                    .free = (void (*)(GpfCodec *))g_free,
                    .break_even_cost = GPF_GIB};
  return g_memdup2(&codec, sizeof codec);
}

G_DECLARE_FINAL_TYPE(GstRot13, gst_rot13, GST, ROT13, GstGpfByteFilter)
struct _GstRot13 {
  GstGpfByteFilter parent;
};
G_DEFINE_TYPE(GstRot13, gst_rot13, GST_TYPE_GPF_BYTE_FILTER)

static void gst_rot13_class_init(GstRot13Class *klass) {
  static GstStaticPadTemplate sink =
      GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
  static GstStaticPadTemplate src = GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS,
                                                            GST_STATIC_CAPS("application/x-rot13"));
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_add_static_pad_template(element_class, &sink);
  gst_element_class_add_static_pad_template(element_class, &src);
  gst_element_class_set_static_metadata(element_class, "ROT13", "Filter",
                                        "Rotates ASCII letters by 13 positions",
                                        "The gst-gpufilters authors");
  GST_GPF_BYTE_FILTER_CLASS(klass)->encoded_type = "application/x-rot13";
  GST_GPF_BYTE_FILTER_CLASS(klass)->new_codec = new_codec;
}

static void gst_rot13_init(GstRot13 *self) {}

static gboolean plugin_init(GstPlugin *plugin) {
  return gst_element_register(plugin, "rot13", GST_RANK_NONE, gst_rot13_get_type());
}

#define PACKAGE "gst-rot13"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, rot13, "A template for a new filter",
                  plugin_init, "1.0", "MIT/X11", PACKAGE, "Unknown package origin")
