/**
 * SECTION:element-bwtcompress
 * @title: bwtcompress
 * @see_also: bwtdecompress
 *
 * Compresses any data to a standard .bz2 stream, with every stage on the GPU or, on the CPU back
 * end, on all cores. Both write the same bytes.
 *
 * ## Example launch line
 * |[
 * gst-launch-1.0 filesrc location=data.tar ! bwtcompress ! filesink location=data.tar.bz2
 * ]|
 */
#include "core/bytefilter.h"
#include "elements.h"
#include "gpf/bzip2_compress.h"

GST_DEBUG_CATEGORY_STATIC(bwt_compress_debug);
#define GST_CAT_DEFAULT bwt_compress_debug

#define MEDIA_TYPE "application/x-bzip"

enum { PROP_BLOCK_SIZE = GST_GPF_PROP_FIRST_SUBCLASS, PROP_FLUSH_INTERVAL };

#define DEFAULT_BLOCK_SIZE GPF_BZIP2_MAX_BLOCK_SIZE
#define DEFAULT_FLUSH_INTERVAL GST_CLOCK_TIME_NONE

#define GST_TYPE_BWT_COMPRESS (gst_bwt_compress_get_type())
G_DECLARE_FINAL_TYPE(GstBwtCompress, gst_bwt_compress, GST, BWT_COMPRESS, GstGpfByteFilter)

struct _GstBwtCompress {
  GstGpfByteFilter parent;

  int block_size; /* the properties, under the object lock */
  guint64 flush_interval;

  int started_block_size;
};

G_DEFINE_TYPE(GstBwtCompress, gst_bwt_compress, GST_TYPE_GPF_BYTE_FILTER)
GST_ELEMENT_REGISTER_DEFINE(bwtcompress, "bwtcompress", GST_RANK_NONE, GST_TYPE_BWT_COMPRESS)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(MEDIA_TYPE));

static gboolean start_filter(GstGpfByteFilter *filter) {
  GstBwtCompress *self = GST_BWT_COMPRESS(filter);
  GST_OBJECT_LOCK(self);
  self->started_block_size = self->block_size;
  GstClockTime flush_interval = self->flush_interval;
  GST_OBJECT_UNLOCK(self);

  gst_gpf_byte_filter_set_flush_interval(filter, flush_interval);
  return gst_gpf_check_range(GST_ELEMENT(self), "block-size", self->started_block_size,
                             GPF_BZIP2_MIN_BLOCK_SIZE, GPF_BZIP2_MAX_BLOCK_SIZE);
}

static GpfCodec *new_codec(GstGpfByteFilter *filter, const GstGpfInputInfo *input, GError **error) {
  GstBwtCompress *self = GST_BWT_COMPRESS(filter);
  GST_DEBUG_OBJECT(self, "blocks of %d00 kB", self->started_block_size);
  return gpf_bzip2_compressor_new(self->started_block_size);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  GstBwtCompress *self = GST_BWT_COMPRESS(object);
  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_BLOCK_SIZE:
    self->block_size = g_value_get_int(value);
    break;
  case PROP_FLUSH_INTERVAL:
    self->flush_interval = g_value_get_uint64(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  GstBwtCompress *self = GST_BWT_COMPRESS(object);
  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_BLOCK_SIZE:
    g_value_set_int(value, self->block_size);
    break;
  case PROP_FLUSH_INTERVAL:
    g_value_set_uint64(value, self->flush_interval);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void gst_bwt_compress_class_init(GstBwtCompressClass *klass) {
  GST_DEBUG_CATEGORY_INIT(bwt_compress_debug, "bwtcompress", 0, "bzip2 compressor");

  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  g_object_class_install_property(
      object_class, PROP_BLOCK_SIZE,
      g_param_spec_int("block-size", "Block size", "In units of 100 kB, from 1 to 9, as in bzip2",
                       G_MININT, G_MAXINT, DEFAULT_BLOCK_SIZE, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      object_class, PROP_FLUSH_INTERVAL,
      g_param_spec_uint64(
          "flush-interval", "Flush interval",
          "End the .bz2 stream and start another, so that no input waits longer "
          "than this many nanoseconds (0: never; -1: one second with a live source, else never)",
          0, G_MAXUINT64, DEFAULT_FLUSH_INTERVAL, GST_GPF_PARAM_FLAGS));

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "bzip2 compressor", "Codec/Encoder",
                                        "Compresses data to .bz2 on the GPU",
                                        "The gst-gpufilters authors");

  GstGpfByteFilterClass *filter_class = GST_GPF_BYTE_FILTER_CLASS(klass);
  filter_class->encoded_type = MEDIA_TYPE;
  filter_class->start = start_filter;
  filter_class->new_codec = new_codec;
}

static void gst_bwt_compress_init(GstBwtCompress *self) {
  self->block_size = DEFAULT_BLOCK_SIZE;
  self->flush_interval = DEFAULT_FLUSH_INTERVAL;
}
