/* The maze file parsers, on canonical files, on variants in encoding and layout, and on corrupt
 * files. */
#include <string.h>

#include "gpf/maze_file.h"
#include "maze_samples.h"
#include "support.h"

enum {
  S = GPF_MAZE_START,
  G = GPF_MAZE_GOAL,
  X = GPF_MAZE_SOLID,
  W = GPF_MAZE_WEST,
  N = GPF_MAZE_NORTH,
  E = GPF_MAZE_EAST,
  D = GPF_MAZE_SOUTH,
};

typedef struct {
  const char *text;
  GpfMazeSize size;
  gboolean grid;
  guint8 cells[20];
} Sample;

static const Sample samples[] = {
    {"o---o---o\n| S   G |\no---o   o\n", {2, 1}, FALSE, {W | N | D | S, N | E | G}},
    {"+---+---+---+\n|   |       |\n+---+---+---+\n",
     {3, 1},
     FALSE,
     {W | N | E | D | S, W | N | D | G, N | E | D}},
    {".---.\n    |\n.   .\n|    \n.---.\n", {1, 2}, FALSE, {N | E | S, W | D | G}},
    {"o   o\n  G  \no---o\n| S |\no---o\n", {1, 2}, FALSE, {D | G, W | N | E | D | S}},
    {"0 0 0 1 1 1\n0 1 1 1 0 1\n", {1, 2}, FALSE, {W | N | E | G, W | E | D | S | G}},
    {"# ##\n#  #\n## #\n", {4, 3}, TRUE, {X, S, X, X, X, 0, 0, X, X, X, G, X}},
    {"####\n#S.E\n#G##\n", {4, 3}, TRUE, {X, X, X, X, X, S, 0, G, X, G, X, X}},
    {"####\n#   \n# ##\n", {4, 3}, TRUE, {X, X, X, X, X, 0, 0, S, X, G, X, X}},
    {"S..\n.#.\n..G\n", {3, 3}, TRUE, {S, 0, 0, 0, X, 0, 0, 0, G}},
    {"+  +--+\n|     |\n+--+  +\n", {2, 1}, FALSE, {W | D | S, N | E | G}},
    {"+   +---+\n|       |\n+---+   +\n", {2, 1}, FALSE, {W | D | S, N | E | G}},
    {"+-+-+\n|B A|\n+-+-+\n", {2, 1}, FALSE, {W | N | D | G, N | E | D | S}},
    {"+--+--+\n      |\n+  +--+\n|\n+--+--+\n",
     {2, 2},
     FALSE,
     {N | S, N | E | D, W | D, N | D | G}},
    {"####\n#A #\n##B#\n", {4, 3}, TRUE, {X, X, X, X, X, S, 0, X, X, X, G, X}},
    {"  # ##\n  #  #\n  ## #\n", {4, 3}, TRUE, {X, S, X, X, X, 0, 0, X, X, X, G, X}},
    {"# ##\n#\n####\n", {4, 3}, TRUE, {X, S, X, X, X, 0, 0, G, X, X, X, X}},
    {"# - # #\n# - - #\n# # - #\n", {4, 3}, TRUE, {X, S, X, X, X, 0, 0, X, X, X, G, X}},
    {"#   # #\n#     #\n# #   #\n", {4, 3}, TRUE, {X, S, X, X, X, 0, 0, X, X, X, G, X}},
    {"1011\n1001\n1101\n", {4, 3}, TRUE, {X, S, X, X, X, 0, 0, X, X, X, G, X}},
    {"0 1 0 0\n0 1 1 0\n0 0 1 0\n", {4, 3}, TRUE, {X, S, X, X, X, 0, 0, X, X, X, G, X}},
    {"1.0 1.0 1.00e+00\nS 0. G\n", {3, 2}, TRUE, {X, X, X, S, 0, G}},
    {"[[1, 1, 1],\n [S, 0, G]]\n", {3, 2}, TRUE, {X, X, X, S, 0, G}},
    {"█ ██\n█  █\n██ █\n", {4, 3}, TRUE, {X, S, X, X, X, 0, 0, X, X, X, G, X}},
    {"╷   ╶───┐\n│       │\n└───╴   ╵\n", {2, 1}, FALSE, {W | D | S, N | E | G}},
    {"╔══╦══╗\n║B ║ A║\n╚══╩══╝\n", {2, 1}, FALSE, {W | N | E | D | G, W | N | E | D | S}},
    {"╷ ╶─┐\n├─╴ │\n└─╴ ╵\n", {2, 2}, FALSE, {W | D | S, N | E, W | N | D, E | G}},
    {"type octile\nheight 2\nwidth 3\nmap\n.G@\nTS.\n", {3, 2}, TRUE, {0, 0, X, X, 0, 0}},
};

static void assert_parses_as(const char *text, const Sample *sample) {
  g_test_message("%s", text);
  g_auto(GpfMazeFile) file = {};
  g_autoptr(GError) error = nullptr;
  gpf_maze_parse((const guint8 *)text, strlen(text), &(GpfMazeParseOptions){}, &file, &error);
  g_assert_no_error(error);
  g_assert_cmpuint(file.size.width, ==, sample->size.width);
  g_assert_cmpint(file.grid, ==, sample->grid);
  g_assert_cmpmem(file.cells->data, file.cells->size, sample->cells,
                  sample->size.width * sample->size.height);
}

static void test_text_variants_parse_identically(void) {
  static const struct {
    const char *prefix;
    const char *line_end;
    const char *suffix;
  } variants[] = {
      {"", "\n", ""},
      {"", "\r\n", ""},
      {"", "\r", ""},
      {"\xef\xbb\xbf", "\r\n", ""},
      {"", "  \n", ""},
      {"", " \t\r\n", ""},
      {"\n\n", "\n\n", "\n  \n"},
      {"All Japan 2007, expert final\n", "\n", ""},
      {"# Maze no. 1 (16 x 16)\n\n", "\n", ""},
      {"Maze\n====\n", "\n", ""},
      {"Maze\n----\n", "\n", ""},
      {"2007\n", "\n", ""},
      {"\xe8\xbf\xb7\xe8\xb7\xaf\n", "\n", ""},
  };
  for (const Sample *sample = samples; sample < samples + G_N_ELEMENTS(samples); sample++) {
    for (gsize i = 0; i < G_N_ELEMENTS(variants); i++) {
      g_autoptr(GString) text = g_string_new(sample->text);
      g_string_replace(text, "\n", variants[i].line_end, 0);
      g_string_append(g_string_prepend(text, variants[i].prefix), variants[i].suffix);
      assert_parses_as(text->str, sample);
    }
    g_autofree char *lower = g_ascii_strdown(sample->text, strlen(sample->text) - 1);
    assert_parses_as(lower, sample);
    g_autofree char *upper = g_ascii_strup(sample->text, -1);
    assert_parses_as(upper, sample);
  }
}

static void assert_rejected(gconstpointer data, gsize size, const char *expected_message) {
  g_auto(GpfMazeFile) file = {};
  g_autoptr(GError) error = nullptr;
  g_test_message("%s", expected_message);
  g_assert_false(gpf_maze_parse(data, size, &(GpfMazeParseOptions){}, &file, &error));
  if (!strstr(error->message, expected_message))
    g_test_fail_printf("The message is: %s", error->message);
}

static void test_errors_name_cause_and_position(void) {
  static const char *const cases[][2] = {
      {"", "empty"},
      {"Dear diary\n", "not a maze"},
      {"\x89PNG\r\n", "is a PNG file"},
      {"\xff\xfe#", "UTF-16"},
      {"o---o---o\n|      |\no---o---o\n", "Line 2 has 8 characters, but the lines above have 9"},
      {"o---o---o\n|       |\no---o---o-\n", "Line 3 has 10 characters"},
      {"o---o--o\n|       |\no---o---o\n", "Line 1 has 8 characters"},
      {"o---o---o\n      \no---o\n", "Line 3 has 5 characters"},
      {"o---o---o\n|       |\n", "ends at line 2"},
      {"o---o---o\n|       |\no---o- -o\n", "Line 3 has ' ' in column 7"},
      {"o---o---o\n| S   S |\no---o---o\n", "Line 2 has a second start"},
      {"o---o---o\n|\t      |\no---o---o\n", "Line 2 has a tab"},
      {"0 0 1 1 1 1\n1 0 1 1 1 0\n", "Cells 0,0 and 1,0, counted from the bottom left, disagree"},
      {"0 0 1 1 1 1\n0 0 1 1 1 1\n", "Line 2 lists cell 0,0 a second time"},
      {"0 0 1 1 1 1\n2 0 1 1 1 1\n", "Cell 1,0 has no line"},
      {"0 0 1 1 1 1\n1 0 1 1 1\n", "Line 2 has 5 numbers"},
      {"0 0 1 1 1 1\n1 0 1 1 2 1\n", "Line 2 has 2 for a wall"},
      {"30000 30000 1 1 1 1\n", "lists 1 cells"},
      {"99999999999999999999 0 1 1 1 1\n", "is out of range"},
      {"# ###\n#  #\n## ##\n", "Line 2 has 4 characters, but the lines above have 5"},
      {"#######\n#S#  E#\n#  \n#######\n", "Line 3 has 3 characters, but the lines above have 7"},
      {"1011\n101\n1101\n1111\n", "Line 2 has 3 cells, but the lines above have 4"},
      {"1 1\n1 1\n0.1 1\n", "Line 3 has '.' in column 2"},
      {"1011\n1001\n1201\n", "Line 3 has '2' in column 2"},
      {"┌──┐\n│ ?│\n└──┘\n", "Line 2 has an unknown character in column 3"},
      {"┌──┬──┐\n│ │   │\n└──┴──┘\n", "not evenly spaced"},
      {"┌───┐\n│   │\n└─ ─┘\n", "Line 3 has only part of a wall in column 3"},
      {"# ##\n# x#\n## #\n", "Line 2 has 'x' in column 3"},
      {"#x##\n#  #\n## #\n", "Line 1 has 'x' in column 2"},
      {"#xy#\n#  #\n## #\n", "Line 1 has 'x' in column 2"},
      {"height 2\nwidth 2\nmap\n..\n", "after 1 of its 2 rows"},
      {"height 1\nwidth 2\nmap\n..\n..\n", "Line 5 comes after"},
      {"height 1\nwidth 2\nmap\n...\n", "Line 4 has 3 characters"},
      {"height 1\nwidth 2\nmap\n.?\n", "Line 4 has '?' in column 2"},
      {"height 40000\nwidth 40000\nmap\n", "is out of range"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
    assert_rejected(cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

static void test_ambiguous_endpoints_are_described(void) {
  static const char *const cases[][2] = {
      {"# # #\n#   #\n### #\n", "3 openings (at 1,0; 3,0; 3,2) and no marks"},
      {"#  ##\n#   #\n#####\n", "1 opening (at 1,0) and no marks"},
      {"# ###\n#   #\n#  S#\n#   #\n# ###\n", "2 unmarked openings (at 1,0; 1,4) and a start mark"},
      {"+--+\n|  |\n+--+\n", "no openings and no marks"},
      {"+---+   +\n|       |\n+---+---+\n", "1 opening (at 1,0) and no marks"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(GpfMazeFile) file = {};
    g_assert_true(gpf_maze_parse((const guint8 *)cases[i][0], strlen(cases[i][0]),
                                 &(GpfMazeParseOptions){}, &file, nullptr));
    g_assert_cmpstr(file.endpoint_findings, ==, cases[i][1]);
  }
}

static void test_maz_origin_is_bottom_left(void) {
  guint8 maz[256] = {};
  maz[1 * 16 + 2] = 1 | 2;
  maz[1 * 16 + 3] = 4;
  maz[2 * 16 + 2] = 8;
  guint8 expected[16][16] = {[13] = {0, N | E, W}, [12] = {0, D}, [15] = {S}};
  expected[7][7] = expected[7][8] = expected[8][7] = expected[8][8] = G;
  g_auto(GpfMazeFile) file = {};
  g_assert_true(gpf_maze_parse(maz, sizeof maz, &(GpfMazeParseOptions){}, &file, nullptr));
  g_assert_cmpmem(file.cells->data, file.cells->size, expected, sizeof expected);

  assert_rejected(maz, sizeof maz - 1, "255 bytes");
  maz[1 * 16 + 3] = 0;
  assert_rejected(maz, sizeof maz, "Cells 1,2 and 1,3");
}

static void test_text_round_trip(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CPU);
  for (guint i = 0; i < 60; i++) {
    GpfMazeSize size = {1 + i % 7, 1 + i % 5};
    g_autoptr(GBytes) maze =
        test_maze_generate(executor, (GpfMazeGeneratorParameters){size, i % 4, i, i % 3 / 2.0}, 1);
    g_autoptr(GpfBytes) cells =
        test_upload(executor, g_bytes_get_data(maze, nullptr), g_bytes_get_size(maze));
    if (i % 2)
      test_maze_solve(cells->data, size);
    g_autoptr(GpfBytes) text = gpf_maze_write_text(executor, cells, size, i % 3, nullptr);

    g_auto(GpfMazeFile) file = {};
    g_assert_true(gpf_maze_parse(text->data, text->size, &(GpfMazeParseOptions){}, &file, nullptr));
    g_autoptr(GBytes) parsed = test_download(file.cells);
    test_assert_equal(parsed, maze);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/maze/parse/text-variants", test_text_variants_parse_identically);
  test_add("/maze/parse/errors-name-cause-and-position", test_errors_name_cause_and_position);
  test_add("/maze/parse/ambiguous-endpoints", test_ambiguous_endpoints_are_described);
  test_add("/maze/parse/maz-origin-is-bottom-left", test_maz_origin_is_bottom_left);
  test_add("/maze/parse/text-round-trip", test_text_round_trip);
  return g_test_run();
}
