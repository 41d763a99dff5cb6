/**
 * SECTION:element-base64dec
 * @title: base64dec
 *
 * Decodes base64 in either alphabet, with optional padding and line breaks, including data URIs and
 * PEM blocks with text around them. Anything else is an error that gives the byte offset.
 *
 * ## Example launch lines
 * |[
 * gst-launch-1.0 filesrc location=in.b64 ! base64dec ! filesink location=out.bin
 * ]| Equivalent to `base64 -d`.
 * |[
 * gst-launch-1.0 filesrc location=data-uri.txt ! base64dec ! decodebin ! fakesink
 * ]| Decodes the image in a data URI.
 */
#include "core/bytefilter.h"
#include "elements.h"
#include "gpf/base64.h"

#define DEFAULT_STRICT FALSE

enum { PROP_STRICT = GST_GPF_PROP_FIRST_SUBCLASS };

G_DECLARE_FINAL_TYPE(GstBase64Dec, gst_base64_dec, GST, BASE64_DEC, GstGpfByteFilter)

struct _GstBase64Dec {
  GstGpfByteFilter parent;
  gboolean strict; /* atomic */
};

G_DEFINE_TYPE(GstBase64Dec, gst_base64_dec, GST_TYPE_GPF_BYTE_FILTER)
GST_ELEMENT_REGISTER_DEFINE(base64dec, "base64dec", GST_RANK_NONE, gst_base64_dec_get_type())

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);

static GpfCodec *create_codec(GstGpfByteFilter *filter, const GstGpfInputInfo *input,
                              GError **error) {
  return gpf_base64_decoder_new(g_atomic_int_get(&GST_BASE64_DEC(filter)->strict));
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  if (id == PROP_STRICT)
    g_atomic_int_set(&GST_BASE64_DEC(object)->strict, g_value_get_boolean(value));
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  if (id == PROP_STRICT)
    g_value_set_boolean(value, g_atomic_int_get(&GST_BASE64_DEC(object)->strict));
  else
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
}

static void gst_base64_dec_class_init(GstBase64DecClass *klass) {
  GObjectClass *object = G_OBJECT_CLASS(klass);
  object->set_property = set_property;
  object->get_property = get_property;
  g_object_class_install_property(
      object, PROP_STRICT,
      g_param_spec_boolean(
          "strict", "Strict",
          "Accept only canonical RFC 4648: one padded sequence in the standard alphabet, "
          "with no white space or nonzero pad bits",
          DEFAULT_STRICT, GST_GPF_PARAM_FLAGS));

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_set_static_metadata(element_class, "Base64 decoder", "Codec/Decoder",
                                        "Decodes base64 text, on the GPU or the CPU",
                                        "The gst-gpufilters authors");
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);

  GstGpfByteFilterClass *filter = GST_GPF_BYTE_FILTER_CLASS(klass);
  filter->ends_stream_at_stream_start = TRUE;
  filter->new_codec = create_codec;
}

static void gst_base64_dec_init(GstBase64Dec *self) {
  self->strict = DEFAULT_STRICT;
}
