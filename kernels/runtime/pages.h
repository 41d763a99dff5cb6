/* Aligned host memory. Large allocations use huge pages, whose first-touch page faults cost several
 * times less per byte. */
#pragma once

#include "gpf/bytes.h"

gpointer gpf_pages_new(gsize size, GError **error);
void gpf_pages_free(gpointer data);
