/* The benchmark baseline for mazesolve. Prints the path length and the elapsed seconds, excluding
 * file I/O. */
#include "../check/maze_search.h"

int main(int argc, char **argv) {
  g_autofree char *cells = nullptr;
  gsize area = 0;
  if (argc != 4 || !g_file_get_contents(argv[2], &cells, &area, nullptr)) {
    g_printerr("Usage: plain_search WIDTH INPUT OUTPUT\nThe maze's west and east borders must be "
               "closed.\n");
    return 1;
  }
  gint64 start = g_get_monotonic_time();
  int length = test_maze_search((guint8 *)cells, g_ascii_strtoll(argv[1], nullptr, 10), area);
  g_print("%d %.6f\n", length, (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC);
  return !g_file_set_contents(argv[3], cells, area, nullptr);
}
