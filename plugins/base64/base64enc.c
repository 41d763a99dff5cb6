/**
 * SECTION:element-base64enc
 * @title: base64enc
 *
 * Encodes any data as base64 (RFC 4648): a byte stream as one sequence, or each frame separately.
 *
 * ## Example launch lines
 * |[
 * gst-launch-1.0 -q filesrc location=in.bin ! base64enc line-length=76 final-newline=true ! \
 *     fdsink | cat
 * ]| Equivalent to coreutils' `base64`.
 * |[
 * gst-launch-1.0 -q videotestsrc num-buffers=3 ! pngenc ! \
 *     base64enc data-uri=true final-newline=true ! fdsink | cat
 * ]| Prints one data URI per frame.
 */
#include "core/bytefilter.h"
#include "elements.h"
#include "gpf/base64.h"

#define ENCODED_TYPE "application/x-base64"

enum { ALPHABET_STANDARD, ALPHABET_URL };
enum { LINE_ENDING_LF, LINE_ENDING_CRLF };

#define DEFAULT_ALPHABET ALPHABET_STANDARD
#define DEFAULT_PADDING TRUE
#define DEFAULT_LINE_LENGTH 0
#define DEFAULT_LINE_ENDING LINE_ENDING_LF
#define DEFAULT_FINAL_NEWLINE FALSE
#define DEFAULT_DATA_URI FALSE

enum {
  PROP_ALPHABET = GST_GPF_PROP_FIRST_SUBCLASS,
  PROP_PADDING,
  PROP_LINE_LENGTH,
  PROP_LINE_ENDING,
  PROP_FINAL_NEWLINE,
  PROP_DATA_URI,
};

G_DECLARE_FINAL_TYPE(GstBase64Enc, gst_base64_enc, GST, BASE64_ENC, GstGpfByteFilter)

typedef struct {
  int alphabet;
  gboolean padding;
  gint64 line_length;
  int line_ending;
  gboolean final_newline;
  gboolean data_uri;
} Settings;

struct _GstBase64Enc {
  GstGpfByteFilter parent;
  Settings settings;        /* under the object lock */
  Settings active_settings; /* the copy that was validated at start */
};

G_DEFINE_TYPE(GstBase64Enc, gst_base64_enc, GST_TYPE_GPF_BYTE_FILTER)
GST_ELEMENT_REGISTER_DEFINE(base64enc, "base64enc", GST_RANK_NONE, gst_base64_enc_get_type())

static GType gst_base64_alphabet_get_type(void);
G_DEFINE_ENUM_TYPE(GstBase64Alphabet, gst_base64_alphabet,
                   {ALPHABET_STANDARD, "With + and /", "standard"},
                   {ALPHABET_URL, "With - and _, for URLs and file names", "url"})

static GType gst_gpf_line_ending_get_type(void);
G_DEFINE_ENUM_TYPE(GstGpfLineEnding, gst_gpf_line_ending, {LINE_ENDING_LF, "Line feed", "lf"},
                   {LINE_ENDING_CRLF, "Carriage return and line feed, as in MIME", "crlf"})

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(ENCODED_TYPE));

static gboolean validate_settings(GstGpfByteFilter *filter) {
  GstBase64Enc *self = GST_BASE64_ENC(filter);
  GST_OBJECT_LOCK(self);
  self->active_settings = self->settings;
  GST_OBJECT_UNLOCK(self);
  if (self->active_settings.data_uri && self->active_settings.alphabet == ALPHABET_URL) {
    GST_ELEMENT_ERROR(
        self, RESOURCE, SETTINGS,
        ("data-uri=true cannot be combined with alphabet=url: browsers reject a data: "
         "URI in the URL alphabet. Set alphabet=standard."),
        (nullptr));
    return FALSE;
  }
  return gst_gpf_check_range(GST_ELEMENT(self), "line-length", self->active_settings.line_length, 0,
                             G_MAXINT);
}

static const char *get_media_type(const GstCaps *caps) {
  if (!caps || gst_caps_get_size(caps) == 0)
    return nullptr;
  return gst_structure_get_name(gst_caps_get_structure(caps, 0));
}

static GpfCodec *create_codec(GstGpfByteFilter *filter, const GstGpfInputInfo *input,
                              GError **error) {
  const Settings *settings = &GST_BASE64_ENC(filter)->active_settings;
  if (!settings->padding && input->framed && input->framing != GST_GPF_FRAMING_FRAME) {
    g_set_error_literal(
        error, GPF_ERROR, GPF_ERROR_SETTINGS,
        "With padding=false, concatenated frames decode incorrectly. Set framing=frame if the "
        "buffers are stored separately, or framing=stream for one sequence.");
    return nullptr;
  }
  if (!settings->padding && input->follows_stream) {
    g_set_error_literal(
        error, GPF_ERROR, GPF_ERROR_SETTINGS,
        "The input caps have changed, which ends the sequence, but with padding=false concatenated "
        "sequences decode incorrectly. Set padding=true, or convert the input to one format.");
    return nullptr;
  }
  return gpf_base64_encoder_new(&(GpfBase64Format){
      .url_alphabet = settings->alphabet == ALPHABET_URL,
      .padding = settings->padding,
      .line_length = settings->line_length,
      .crlf = settings->line_ending == LINE_ENDING_CRLF,
      .final_newline = settings->final_newline,
      .data_uri = settings->data_uri,
      .media_type = get_media_type(input->caps),
  });
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  Settings *settings = &GST_BASE64_ENC(object)->settings;
  GST_OBJECT_LOCK(object);
  switch (id) {
  case PROP_ALPHABET:
    settings->alphabet = g_value_get_enum(value);
    break;
  case PROP_PADDING:
    settings->padding = g_value_get_boolean(value);
    break;
  case PROP_LINE_LENGTH:
    settings->line_length = g_value_get_int64(value);
    break;
  case PROP_LINE_ENDING:
    settings->line_ending = g_value_get_enum(value);
    break;
  case PROP_FINAL_NEWLINE:
    settings->final_newline = g_value_get_boolean(value);
    break;
  case PROP_DATA_URI:
    settings->data_uri = g_value_get_boolean(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
  }
  GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  const Settings *settings = &GST_BASE64_ENC(object)->settings;
  GST_OBJECT_LOCK(object);
  switch (id) {
  case PROP_ALPHABET:
    g_value_set_enum(value, settings->alphabet);
    break;
  case PROP_PADDING:
    g_value_set_boolean(value, settings->padding);
    break;
  case PROP_LINE_LENGTH:
    g_value_set_int64(value, settings->line_length);
    break;
  case PROP_LINE_ENDING:
    g_value_set_enum(value, settings->line_ending);
    break;
  case PROP_FINAL_NEWLINE:
    g_value_set_boolean(value, settings->final_newline);
    break;
  case PROP_DATA_URI:
    g_value_set_boolean(value, settings->data_uri);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
  }
  GST_OBJECT_UNLOCK(object);
}

static void install_properties(GObjectClass *klass) {
  klass->set_property = set_property;
  klass->get_property = get_property;
  g_object_class_install_property(
      klass, PROP_ALPHABET,
      g_param_spec_enum("alphabet", "Alphabet",
                        "The two symbols that follow the letters and digits",
                        gst_base64_alphabet_get_type(), DEFAULT_ALPHABET, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(klass, PROP_PADDING,
                                  g_param_spec_boolean("padding", "Padding",
                                                       "Fill the last group of four symbols with =",
                                                       DEFAULT_PADDING, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      klass, PROP_LINE_LENGTH,
      g_param_spec_int64("line-length", "Line length",
                         "Symbols per line (0: one line; MIME has 76 and PEM 64)", G_MININT64,
                         G_MAXINT64, DEFAULT_LINE_LENGTH, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      klass, PROP_LINE_ENDING,
      g_param_spec_enum("line-ending", "Line ending", "The line terminator",
                        gst_gpf_line_ending_get_type(), DEFAULT_LINE_ENDING, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(klass, PROP_FINAL_NEWLINE,
                                  g_param_spec_boolean("final-newline", "Final newline",
                                                       "Also terminate the last line",
                                                       DEFAULT_FINAL_NEWLINE, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      klass, PROP_DATA_URI,
      g_param_spec_boolean("data-uri", "Data URI",
                           "Start with data:TYPE;base64, where TYPE is the media type of the caps",
                           DEFAULT_DATA_URI, GST_GPF_PARAM_FLAGS));
}

static void gst_base64_enc_class_init(GstBase64EncClass *klass) {
  install_properties(G_OBJECT_CLASS(klass));

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_set_static_metadata(element_class, "Base64 encoder", "Codec/Encoder",
                                        "Encodes data as base64 text, on the GPU or the CPU",
                                        "The gst-gpufilters authors");
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);

  GstGpfByteFilterClass *filter = GST_GPF_BYTE_FILTER_CLASS(klass);
  filter->encoded_type = ENCODED_TYPE;
  filter->start = validate_settings;
  filter->new_codec = create_codec;
}

static void gst_base64_enc_init(GstBase64Enc *self) {
  self->settings = (Settings){DEFAULT_ALPHABET,    DEFAULT_PADDING,       DEFAULT_LINE_LENGTH,
                              DEFAULT_LINE_ENDING, DEFAULT_FINAL_NEWLINE, DEFAULT_DATA_URI};
}
