/* The library's GError domain. Messages are complete sentences, with the names of parameters and
 * fields in backticks. */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

#define GPF_ERROR (gpf_error_quark())

typedef enum {
  GPF_ERROR_NO_GPU,     /* no driver, no device, no code for the device, or a build without CUDA */
  GPF_ERROR_GPU,        /* a CUDA call or a kernel failed */
  GPF_ERROR_MEMORY,     /* out of host or device memory */
  GPF_ERROR_SETTINGS,   /* a parameter has an invalid value */
  GPF_ERROR_WRONG_TYPE, /* the input is in a different format */
  GPF_ERROR_CORRUPT,    /* the input is truncated or violates its format */
  GPF_ERROR_LIMIT,      /* the input exceeds a documented limit */
  GPF_ERROR_CANCELLED,  /* cancellation or an earlier error ended the operation; not for display */
  GPF_ERROR_TRAILING_GARBAGE, /* other data follows valid input, whose output is complete */
} GpfError;

/**
 * gpf_error_quark:
 *
 * Thread-safe.
 *
 * Returns: the domain %GPF_ERROR
 */
GQuark gpf_error_quark(void);

/**
 * gpf_error_allows_fallback:
 * @error: (nullable): the error of an operation on the GPU
 *
 * Thread-safe.
 *
 * Returns: whether the operation can be repeated on the CPU
 */
gboolean gpf_error_allows_fallback(const GError *error);

G_END_DECLS
