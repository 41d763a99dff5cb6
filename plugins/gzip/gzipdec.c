/**
 * SECTION:element-gpugzipdec
 * @title: gpugzipdec
 * @see_also: gpugzipenc
 *
 * Decompresses gzip data from any encoder, without an index: one large member, many members or
 * BGZF. It runs on the GPU or on all cores, and verifies the CRC-32 and the size of each member.
 * Truncated or corrupt input is an error that names the byte offset.
 *
 * ## Example launch line
 * |[
 * gst-launch-1.0 filesrc location=data.tar.gz ! gpugzipdec ! filesink location=data.tar
 * ]|
 */
#include "core/bytefilter.h"
#include "elements.h"
#include "gpf/gzip_decompress.h"

GST_DEBUG_CATEGORY_STATIC(gpu_gzip_dec_debug);
#define GST_CAT_DEFAULT gpu_gzip_dec_debug

#define GST_TYPE_GPU_GZIP_DEC (gst_gpu_gzip_dec_get_type())
G_DECLARE_FINAL_TYPE(GstGpuGzipDec, gst_gpu_gzip_dec, GST, GPU_GZIP_DEC, GstGpfByteFilter)

struct _GstGpuGzipDec {
  GstGpfByteFilter parent;
};

G_DEFINE_TYPE(GstGpuGzipDec, gst_gpu_gzip_dec, GST_TYPE_GPF_BYTE_FILTER)
GST_ELEMENT_REGISTER_DEFINE(gpugzipdec, "gpugzipdec", GST_RANK_NONE, GST_TYPE_GPU_GZIP_DEC)

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("application/x-gzip"));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);

static GpfCodec *new_codec(GstGpfByteFilter *filter, const GstGpfInputInfo *input, GError **error) {
  GST_DEBUG_OBJECT(filter, "reading %s", input->framed ? "frames" : "a stream");
  return gpf_gzip_decompressor_new();
}

static void gst_gpu_gzip_dec_class_init(GstGpuGzipDecClass *klass) {
  GST_DEBUG_CATEGORY_INIT(gpu_gzip_dec_debug, "gpugzipdec", 0, "gzip decompressor");

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "gzip decompressor", "Codec/Decoder",
                                        "Decompresses gzip data on the GPU",
                                        "The gst-gpufilters authors");
  GST_GPF_BYTE_FILTER_CLASS(klass)->new_codec = new_codec;
}

static void gst_gpu_gzip_dec_init(GstGpuGzipDec *self) {}
