/**
 * SECTION:element-gpugzipenc
 * @title: gpugzipenc
 * @see_also: gpugzipdec
 *
 * Compresses any data to a standard gzip member, or to BGZF. The GPU and the CPU back end write the
 * same bytes.
 *
 * ## Example launch line
 * |[
 * gst-launch-1.0 filesrc location=data.tar ! gpugzipenc ! filesink location=data.tar.gz
 * ]|
 */
#include "core/bytefilter.h"
#include "elements.h"
#include "gpf/gzip_compress.h"

GST_DEBUG_CATEGORY_STATIC(gpu_gzip_enc_debug);
#define GST_CAT_DEFAULT gpu_gzip_enc_debug

#define MEDIA_TYPE "application/x-gzip"

enum { PROP_COMPRESSION_LEVEL = GST_GPF_PROP_FIRST_SUBCLASS, PROP_FORMAT, PROP_FLUSH_INTERVAL };

#define DEFAULT_FORMAT GPF_GZIP_FORMAT_GZIP
#define DEFAULT_FLUSH_INTERVAL GST_CLOCK_TIME_NONE

#define GST_TYPE_GPU_GZIP_ENC (gst_gpu_gzip_enc_get_type())
G_DECLARE_FINAL_TYPE(GstGpuGzipEnc, gst_gpu_gzip_enc, GST, GPU_GZIP_ENC, GstGpfByteFilter)

struct _GstGpuGzipEnc {
  GstGpfByteFilter parent;

  int level; /* the properties, under the object lock */
  GpfGzipFormat format;
  guint64 flush_interval;

  int started_level;
  GpfGzipFormat started_format;
};

G_DEFINE_TYPE(GstGpuGzipEnc, gst_gpu_gzip_enc, GST_TYPE_GPF_BYTE_FILTER)
GST_ELEMENT_REGISTER_DEFINE(gpugzipenc, "gpugzipenc", GST_RANK_NONE, GST_TYPE_GPU_GZIP_ENC)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(MEDIA_TYPE));

static const GEnumValue formats[] = {
    {GPF_GZIP_FORMAT_GZIP, "One gzip member for each stream", "gzip"},
    {GPF_GZIP_FORMAT_BGZF, "Blocked gzip, which tabix and samtools can index", "bgzf"},
    {},
};

static gboolean start_filter(GstGpfByteFilter *filter) {
  GstGpuGzipEnc *self = GST_GPU_GZIP_ENC(filter);
  GST_OBJECT_LOCK(self);
  self->started_level = self->level;
  self->started_format = self->format;
  GstClockTime flush_interval = self->flush_interval;
  GST_OBJECT_UNLOCK(self);

  gst_gpf_byte_filter_set_flush_interval(filter, flush_interval);
  return gst_gpf_check_range(GST_ELEMENT(self), "compression-level", self->started_level,
                             GPF_GZIP_MIN_LEVEL, GPF_GZIP_MAX_LEVEL);
}

static GpfCodec *new_codec(GstGpfByteFilter *filter, const GstGpfInputInfo *input, GError **error) {
  GstGpuGzipEnc *self = GST_GPU_GZIP_ENC(filter);
  GST_DEBUG_OBJECT(self, "level %d, format %s", self->started_level,
                   formats[self->started_format].value_nick);
  return gpf_gzip_compressor_new(self->started_level, self->started_format);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  GstGpuGzipEnc *self = GST_GPU_GZIP_ENC(object);
  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_COMPRESSION_LEVEL:
    self->level = g_value_get_int(value);
    break;
  case PROP_FORMAT:
    self->format = g_value_get_enum(value);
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
  GstGpuGzipEnc *self = GST_GPU_GZIP_ENC(object);
  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_COMPRESSION_LEVEL:
    g_value_set_int(value, self->level);
    break;
  case PROP_FORMAT:
    g_value_set_enum(value, self->format);
    break;
  case PROP_FLUSH_INTERVAL:
    g_value_set_uint64(value, self->flush_interval);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
  }
  GST_OBJECT_UNLOCK(self);
}

static void gst_gpu_gzip_enc_class_init(GstGpuGzipEncClass *klass) {
  GST_DEBUG_CATEGORY_INIT(gpu_gzip_enc_debug, "gpugzipenc", 0, "gzip compressor");

  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  g_object_class_install_property(
      object_class, PROP_COMPRESSION_LEVEL,
      g_param_spec_int("compression-level", "Compression level",
                       "From 1, the fastest, to 9, the smallest, as in gzip", G_MININT, G_MAXINT,
                       GPF_GZIP_DEFAULT_LEVEL, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      object_class, PROP_FORMAT,
      g_param_spec_enum("format", "Format", "The output format",
                        g_enum_register_static("GstGpfGzipFormat", formats), DEFAULT_FORMAT,
                        GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      object_class, PROP_FLUSH_INTERVAL,
      g_param_spec_uint64(
          "flush-interval", "Flush interval",
          "End the gzip member and start another, so that no input waits longer "
          "than this many nanoseconds (0: never; -1: one second with a live source, else never)",
          0, G_MAXUINT64, DEFAULT_FLUSH_INTERVAL, GST_GPF_PARAM_FLAGS));

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "gzip compressor", "Codec/Encoder",
                                        "Compresses data to gzip or BGZF on the GPU",
                                        "The gst-gpufilters authors");

  GstGpfByteFilterClass *filter_class = GST_GPF_BYTE_FILTER_CLASS(klass);
  filter_class->encoded_type = MEDIA_TYPE;
  filter_class->start = start_filter;
  filter_class->new_codec = new_codec;
}

static void gst_gpu_gzip_enc_init(GstGpuGzipEnc *self) {
  self->level = GPF_GZIP_DEFAULT_LEVEL;
  self->format = DEFAULT_FORMAT;
  self->flush_interval = DEFAULT_FLUSH_INTERVAL;
}
