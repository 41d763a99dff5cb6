#include "gpf/error.h"

G_DEFINE_QUARK(gpf_error, gpf_error)

gboolean gpf_error_allows_fallback(const GError *error) {
  return g_error_matches(error, GPF_ERROR, GPF_ERROR_MEMORY) ||
         g_error_matches(error, GPF_ERROR, GPF_ERROR_NO_GPU);
}
