/* --recursive. */
#pragma once

#include "options.h"

/* Replaces each directory in `options->paths` by the other entries below it, in sorted order. The
 * list is complete before any output exists. A directory that cannot be read is reported. */
void expand_directories(Options *options);
