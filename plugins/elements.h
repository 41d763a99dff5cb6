#pragma once

#include <gst/gst.h>

/* base64 */
GST_ELEMENT_REGISTER_DECLARE(base64enc)

/* bzip2 */
GST_ELEMENT_REGISTER_DECLARE(bwtdecompress)
GST_ELEMENT_REGISTER_DECLARE(bwtcompress)

/* PNG */

/* mazes */
GST_ELEMENT_REGISTER_DECLARE(mazesrc)
GST_ELEMENT_REGISTER_DECLARE(mazeparse)
GST_ELEMENT_REGISTER_DECLARE(mazesolve)
GST_ELEMENT_REGISTER_DECLARE(mazerender)
