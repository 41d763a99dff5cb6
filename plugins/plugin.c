#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin) {
  gboolean registered = TRUE;
  registered &= GST_ELEMENT_REGISTER(base64enc, plugin);
  registered &= GST_ELEMENT_REGISTER(base64dec, plugin);
  registered &= GST_ELEMENT_REGISTER(bwtcompress, plugin);
  registered &= GST_ELEMENT_REGISTER(bwtdecompress, plugin);
  registered &= GST_ELEMENT_REGISTER(gpupngenc, plugin);
  registered &= GST_ELEMENT_REGISTER(mazesrc, plugin);
  registered &= GST_ELEMENT_REGISTER(mazeparse, plugin);
  registered &= GST_ELEMENT_REGISTER(mazesolve, plugin);
  registered &= GST_ELEMENT_REGISTER(mazerender, plugin);
  registered &= GST_ELEMENT_REGISTER(gpugzipenc, plugin);
  registered &= GST_ELEMENT_REGISTER(gpugzipdec, plugin);
  registered &= GST_ELEMENT_REGISTER(gpupngdec, plugin);
  return registered;
}

#define PACKAGE "gst-gpufilters"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, gpufilters,
                  "base64, bzip2, PNG and mazes on CUDA kernels", plugin_init, GPF_VERSION,
                  "MIT/X11", PACKAGE, "Unknown package origin")
