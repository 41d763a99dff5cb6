/* A plain breadth-first search: the reference for mazesolve, and its benchmark baseline. */
#pragma once

#include <glib.h>

/* Marks the path and returns its length, or -1. The west and east borders must be closed. */
int test_maze_search(guint8 *cells, gint64 width, gint64 area);
