/**
 * SECTION:element-bwtdecompress
 * @title: bwtdecompress
 * @see_also: bwtcompress
 *
 * Decompresses .bz2 data from any encoder, including concatenated streams, on the GPU or on all
 * cores. A block is pushed only after its CRC is
 * verified. Truncated or corrupt input is an error that names the block and the byte offset.
 *
 * ## Example launch line
 * |[
 * gst-launch-1.0 filesrc location=data.tar.bz2 ! bwtdecompress ! filesink location=data.tar
 * ]|
 * Its rank is marginal, so decodebin and playbin select it for a compressed media file:
 * |[
 * gst-launch-1.0 filesrc location=song.wav.bz2 ! decodebin ! audioconvert ! autoaudiosink
 * ]|
 */
#include "core/bytefilter.h"
#include "elements.h"
#include "gpf/bzip2_decompress.h"

GST_DEBUG_CATEGORY_STATIC(bwt_decompress_debug);
#define GST_CAT_DEFAULT bwt_decompress_debug

#define GST_TYPE_BWT_DECOMPRESS (gst_bwt_decompress_get_type())
G_DECLARE_FINAL_TYPE(GstBwtDecompress, gst_bwt_decompress, GST, BWT_DECOMPRESS, GstGpfByteFilter)

struct _GstBwtDecompress {
  GstGpfByteFilter parent;
};

G_DEFINE_TYPE(GstBwtDecompress, gst_bwt_decompress, GST_TYPE_GPF_BYTE_FILTER)
GST_ELEMENT_REGISTER_DEFINE(bwtdecompress, "bwtdecompress", GST_RANK_MARGINAL,
                            GST_TYPE_BWT_DECOMPRESS)

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("application/x-bzip"));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);

static GpfCodec *new_codec(GstGpfByteFilter *filter, const GstGpfInputInfo *input, GError **error) {
  GST_DEBUG_OBJECT(filter, "reading %s", input->framed ? "frames" : "a stream");
  return gpf_bzip2_decompressor_new();
}

static void gst_bwt_decompress_class_init(GstBwtDecompressClass *klass) {
  GST_DEBUG_CATEGORY_INIT(bwt_decompress_debug, "bwtdecompress", 0, "bzip2 decompressor");

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "bzip2 decompressor", "Codec/Decoder",
                                        "Decompresses .bz2 data on the GPU",
                                        "The gst-gpufilters authors");
  GST_GPF_BYTE_FILTER_CLASS(klass)->new_codec = new_codec;
}

static void gst_bwt_decompress_init(GstBwtDecompress *self) {}
