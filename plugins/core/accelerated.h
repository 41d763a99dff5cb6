/* The interface of the properties that every accelerated element has: `backend`, `cuda-device-id`,
 * `device-memory`, `threads` and `active-backend`. It has no methods. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

#define GST_TYPE_GPF_ACCELERATED (gst_gpf_accelerated_get_type())
G_DECLARE_INTERFACE(GstGpfAccelerated, gst_gpf_accelerated, GST, GPF_ACCELERATED, GstElement)

struct _GstGpfAcceleratedInterface {
  GTypeInterface parent;
};

/* The shared properties use the property IDs below this one. */
#define GST_GPF_PROP_FIRST_SUBCLASS 16

/* The flags of a property that is read when the element starts. */
#define GST_GPF_PARAM_FLAGS (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)

G_END_DECLS
