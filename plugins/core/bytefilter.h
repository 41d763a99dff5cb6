/* The base class of the byte filters. A subclass adds its pad templates, "sink" and "src", and its
 * own properties, and makes a codec. Framing, caps, events, queries and threads are handled here.
 */
#pragma once

#include "core/accelerated.h"
#include "core/errors.h"
#include "gpf/codec.h"

G_BEGIN_DECLS

#define GST_TYPE_GPF_BYTE_FILTER (gst_gpf_byte_filter_get_type())
G_DECLARE_DERIVABLE_TYPE(GstGpfByteFilter, gst_gpf_byte_filter, GST, GPF_BYTE_FILTER, GstElement)

typedef enum {
  GST_GPF_FRAMING_AUTO,
  GST_GPF_FRAMING_STREAM,
  GST_GPF_FRAMING_FRAME,
} GstGpfFraming;

/**
 * GstGpfInputInfo:
 * @caps: (nullable): upstream's caps
 * @framing: the property, as the user set it
 * @framed: whether each input buffer is a frame
 * @follows_stream: whether the output is appended to that of a stream with other caps
 *
 * What is known of the input when a codec is created.
 */
typedef struct {
  GstCaps *caps;
  GstGpfFraming framing;
  gboolean framed;
  gboolean follows_stream;
} GstGpfInputInfo;

/**
 * GstGpfByteFilterClass:
 * @parent_class: the parent class
 * @encoded_type: (nullable): an encoder's output media type, to which the base class adds
 *   `original-caps` and `framed`. %NULL makes the element a decoder, whose output has the original
 *   caps or is typefound.
 * @ends_stream_at_stream_start: for a decoder whose format is not self-delimiting
 * @start: (nullable): validates the subclass's properties in the change to PAUSED, and posts any
 *   error
 * @new_codec: returns a new codec, or %NULL with `error` set. The streaming thread calls it before
 * the first input, after a flush, and between two streams with different caps.
 */
struct _GstGpfByteFilterClass {
  GstElementClass parent_class;
  const char *encoded_type;
  gboolean ends_stream_at_stream_start;
  gboolean (*start)(GstGpfByteFilter *filter);
  GpfCodec *(*new_codec)(GstGpfByteFilter *filter, const GstGpfInputInfo *input, GError **error);

  /*< private >*/
  gpointer padding[GST_PADDING];
};

/**
 * gst_gpf_byte_filter_set_flush_interval:
 * @filter: a byte filter
 * @interval: the longest time that input may wait before the stream is ended and another is
 * started. 0, the default, is no limit. %GST_CLOCK_TIME_NONE is one second with a live source, else
 * 0.
 *
 * Call it only from the `start` method.
 */
void gst_gpf_byte_filter_set_flush_interval(GstGpfByteFilter *filter, GstClockTime interval);

G_END_DECLS
