/* How elements report errors. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* Makes gst-launch-1.0 exit on this class's errors, and `filesink` write the output that precedes
 * them. gst_gpf_backend_class_init() calls it. */
void gst_gpf_errors_install(GstElementClass *klass);

/* Returns the message of `error`, followed by "See the property NAME=VALUE." for each library
 * parameter that it names in backticks and that a property of `element` sets. Reads those
 * properties, so the caller must not hold the object lock. */
char *gst_gpf_describe_error(GstElement *element, const GError *error);

/* Posts that description as an element error of the matching domain, except for a cancellation. */
void gst_gpf_post_error(GstElement *element, const GError *error);

/* Posts an error if `flow` says that downstream is not linked or not negotiated. For the end of a
 * stream, when no flow return can go upstream. */
void gst_gpf_report_last_flow(GstElement *element, GstFlowReturn flow);

/* Warns, on stopping, of any `lost_bytes`, unless the last `flow` shows why the stream ended. */
void gst_gpf_warn_of_lost_input(GstElement *element, guint64 lost_bytes, GstFlowReturn flow);

/* TRUE if `value` is in range, else posts an error that names the property. GLib would ignore a
 * value outside a property's declared range, so ranges are declared wide and checked at start. */
gboolean gst_gpf_check_range(GstElement *element, const char *property, gint64 value, gint64 min,
                             gint64 max);

G_END_DECLS
