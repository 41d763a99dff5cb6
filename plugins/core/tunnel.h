/* Carries events and caps queries between an encoder and its decoder.
 *
 * The elements between the two see encoded bytes, to which the original's events and caps do not
 * apply. So they travel in a custom event and a custom query. Each has a depth, which is the number
 * of nested encoder and decoder pairs that it is inside. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* Takes `event`, and returns a marker: a serialized event that makes the decoder send `event` after
 * `offset` bytes of output. The offset counts from the start or the last flush. */
GstEvent *gst_gpf_marker_new(GstEvent *event, guint64 offset);

gboolean gst_gpf_event_is_marker(GstEvent *event);

/* Takes `marker`, and returns it with `increment` added to its depth. */
GstEvent *gst_gpf_marker_add_depth(GstEvent *marker, int increment);

/* For a decoder: a new reference to the marker's event, or NULL if it is for a later decoder. */
GstEvent *gst_gpf_marker_unwrap(GstEvent *marker, guint64 *offset);

/* The event, sent only in markers, that gives the timestamp of the next byte of raw media. */
GstEvent *gst_gpf_timestamp_event_new(GstClockTime time, gboolean is_discontinuous);

/* Returns FALSE if `event` is any other event. */
gboolean gst_gpf_timestamp_event_parse(GstEvent *event, GstClockTime *time,
                                       gboolean *is_discontinuous);

/* `encoded_pad` is an encoder's source pad or a decoder's sink pad. Returns the caps of the peer of
 * its counterpart's other pad, without memory features, or NULL if there is no counterpart. */
GstCaps *gst_gpf_query_original_caps(GstPad *encoded_pad);

gboolean gst_gpf_is_original_caps_query(GstQuery *query);

/* Answers or forwards that query through `opposite_pad`, the pad that did not receive it. */
gboolean gst_gpf_handle_original_caps_query(GstQuery *query, GstPad *opposite_pad,
                                            gboolean arrived_on_encoded_pad);

G_END_DECLS
