/* Recovers the cells of a rectangular maze whose walls are parallel to the edges of the image. Each
 * lattice line is located separately, so the scale need not be an integer, or even uniform. */
#include <math.h>

#include "maze/reader.h"
#include "maze/recognition/recognition.h"

enum { AXIS_X, AXIS_Y };

/* The deviation of a line from the lattice, in cells, besides one pixel. */
static constexpr float MAX_LINE_OFFSET = 0.25F;
static constexpr float MIN_RELATIVE_PITCH = 0.75F; /* to the passage width */
/* With fewer lines, an axis may have no two adjacent ones to give its pitch. */
static constexpr guint MIN_RELIABLE_LINES = 5;
/* The fraction of its length that a wall may lack, and that a gap may have of a wall. */
static constexpr float MAX_COVERAGE_ERROR = 0.35F;
/* Of the wall pixels, those that may lie inside cells, as letters and noise do. */
static constexpr double MAX_STRAY_FRACTION = 0.1;
/* In narrower passages, JPEG noise makes a marker or a path as dark as a wall. It then gives solid
 * cells, or a lattice of half the pitch, whose cells on the walls are solid. */
static constexpr guint MIN_PASSAGE_WIDTH_FOR_SOLID_CELLS = 6;
/* In narrower passages, the chroma of a marker or a path also erases walls. */
static constexpr guint MIN_PASSAGE_WIDTH_FOR_COLOR = 5;

/* For each position on `axis`, the pixels of the walls that run across it for more than a post. */
static guint *compute_profile(const MazeBitmap *walls, const MazeCluster *cluster, guint axis,
                              GError **error) {
  g_auto(MazeBitmap) eroded = {};
  if (!maze_bitmap_init_copy(&eroded, walls, error))
    return nullptr;
  guint radius = cluster->wall_width / 2 + cluster->passage_width / 3 + 1;
  MazeRectangle bounds = cluster->bounds;
  maze_bitmap_erode(&eroded, axis == AXIS_Y ? radius : 0, axis == AXIS_X ? radius : 0);
  /* Erosion has no effect from beyond the edge of the image, so the outer walls would remain. */
  guint left = bounds.left + (axis == AXIS_Y ? radius : 0);
  guint right = MAX(bounds.right, radius) - (axis == AXIS_Y ? radius : 0);
  guint inset = axis == AXIS_X ? radius : 0;

  guint *profile = g_new0(guint, (axis == AXIS_X ? walls->width : walls->height) + 1);
  for (guint y = bounds.top + inset; y + inset < bounds.bottom; y++) {
    const guint64 *row = maze_bitmap_get_row(&eroded, y);
    guint end = MIN(right, bounds.right);
    for (guint x = maze_bitmap_find(row, left, end, true); x < end;
         x = maze_bitmap_find(row, x + 1, end, true))
      profile[axis == AXIS_X ? x : y]++;
  }
  return profile;
}

/* The centroid of each band of the profile. Bands that are less than `min_gap` apart are one. */
static GArray *find_bands(const guint *profile, guint length, guint min_gap) {
  GArray *centres = g_array_new(FALSE, FALSE, sizeof(float));
  for (guint position = 0; position < length; position++) {
    double weight = 0;
    double moment = 0;
    for (guint last = position; profile[last] && position < MIN(last + min_gap + 1, length);
         position++) {
      weight += profile[position];
      moment += (double)profile[position] * position;
      last = profile[position] ? position : last;
    }
    if (weight > 0) {
      float centre = moment / weight;
      g_array_append_val(centres, centre);
      position--;
    }
  }
  return centres;
}

static float get_line(const GArray *lines, guint index) {
  return g_array_index(lines, float, index);
}

/* The mean of the spacings that are near the smallest. */
static float estimate_pitch(const GArray *lines) {
  float min_spacing = INFINITY;
  for (guint i = 1; i < lines->len; i++)
    min_spacing = MIN(min_spacing, get_line(lines, i) - get_line(lines, i - 1));
  float sum = 0;
  guint count = 0;
  for (guint i = 1; i < lines->len; i++) {
    float spacing = get_line(lines, i) - get_line(lines, i - 1);
    sum += spacing < 1.6F * min_spacing ? spacing : 0;
    count += spacing < 1.6F * min_spacing;
  }
  return count > 0 ? sum / count : INFINITY;
}

/* Inserts the lines that have no wall. Returns nullptr if `bands` do not fit `pitch`. */
static GArray *complete_lines(const GArray *bands, float pitch) {
  if (bands->len < 2)
    return nullptr;
  g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(float));
  g_array_append_vals(lines, bands->data, 1);
  for (guint i = 1; i < bands->len; i++) {
    float spacing = get_line(bands, i) - get_line(bands, i - 1);
    guint cell_count = MAX(lroundf(spacing / pitch), 1);
    if (fabsf(spacing - cell_count * pitch) > MAX_LINE_OFFSET * pitch + 1)
      return nullptr;
    for (guint cell = 1; cell <= cell_count; cell++) {
      float line = get_line(bands, i - 1) + spacing * cell / cell_count;
      g_array_append_val(lines, line);
    }
  }
  return g_steal_pointer(&lines);
}

static bool reject_lattice(GError **error, const char *reason) {
  g_set_error(error, GPF_ERROR, GPF_ERROR_WRONG_TYPE,
              "The image has no rectangular lattice of cells: %s. Unset `detect_cells` to read it "
              "with one cell per pixel.",
              reason);
  return false;
}

static bool find_lattice(const MazeBitmap *walls, const MazeCluster *cluster, MazeLattice *lattice,
                         GError **error) {
  g_auto(MazeLattice) bands = {};
  float pitches[2];
  for (guint axis = AXIS_X; axis <= AXIS_Y; axis++) {
    g_autofree guint *profile = compute_profile(walls, cluster, axis, error);
    if (!profile)
      return false;
    bands.lines[axis] = find_bands(profile, axis == AXIS_X ? walls->width : walls->height,
                                   MAX(cluster->passage_width / 3, 1));
    pitches[axis] = estimate_pitch(bands.lines[axis]);
  }
  for (guint axis = AXIS_X; axis <= AXIS_Y; axis++) {
    bool is_multiple =
        bands.lines[axis]->len < MIN_RELIABLE_LINES && pitches[axis] > 1.7F * pitches[!axis];
    float pitch = pitches[is_multiple ? !axis : axis];
    /* The staggered walls of hexagons are evenly spaced, but closer than a passage is wide. */
    if (pitch >= MIN_RELATIVE_PITCH * cluster->passage_width ||
        bands.lines[axis]->len < MIN_RELIABLE_LINES)
      lattice->lines[axis] = complete_lines(bands.lines[axis], pitch);
    if (!lattice->lines[axis])
      return reject_lattice(error, axis == AXIS_X ? "its vertical walls are not evenly spaced"
                                                  : "its horizontal walls are not evenly spaced");
  }
  return true;
}

/* The fraction of a side of `cell`, between its posts, that has a wall. The side is on the lattice
 * line of `axis` with the index of `cell`. */
static float measure_coverage(const MazeBitmap *walls, const MazeCluster *cluster,
                              const MazeLattice *lattice, guint axis, GpfMazePoint cell) {
  const GArray *crossing_lines = lattice->lines[axis == AXIS_X ? AXIS_Y : AXIS_X];
  float line =
      get_line(lattice->lines[axis == AXIS_X ? AXIS_X : AXIS_Y], axis == AXIS_X ? cell.x : cell.y);
  float begin = get_line(crossing_lines, axis == AXIS_X ? cell.y : cell.x);
  float end = get_line(crossing_lines, (axis == AXIS_X ? cell.y : cell.x) + 1);
  float centre = (begin + end) / 2;
  float half_length = MAX(0.3F * (end - begin - cluster->wall_width) - 0.5F, 0);
  guint first = lroundf(centre - half_length);
  guint last = lroundf(centre + half_length);
  /* A thin wall may be on either pixel beside a line that falls between two. */
  guint near = lroundf(line - 0.3F);
  guint far = lroundf(line + 0.3F);
  guint covered_count = 0;
  for (guint i = first; i <= last; i++)
    covered_count += axis == AXIS_X
                         ? maze_bitmap_get(walls, near, i) || maze_bitmap_get(walls, far, i)
                         : maze_bitmap_get(walls, i, near) || maze_bitmap_get(walls, i, far);
  return (float)covered_count / (last - first + 1);
}

static bool read_walls(const MazeBitmap *walls, const MazeCluster *cluster,
                       const MazeLattice *lattice, guint axis, GpfMazeFile *file, GError **error) {
  GpfMazeSize size = file->size;
  guint side = axis == AXIS_X ? MAZE_WEST : MAZE_NORTH;
  for (guint y = 0; y < size.height + (axis == AXIS_Y); y++) {
    for (guint x = 0; x < size.width + (axis == AXIS_X); x++) {
      float coverage = measure_coverage(walls, cluster, lattice, axis, (GpfMazePoint){x, y});
      if (coverage <= MAX_COVERAGE_ERROR)
        continue;
      if (coverage < 1 - MAX_COVERAGE_ERROR) {
        g_autofree char *reason = g_strdup_printf("there is only part of a wall at pixel %ld,%ld",
                                                  lroundf(get_line(lattice->lines[AXIS_X], x)),
                                                  lroundf(get_line(lattice->lines[AXIS_Y], y)));
        return reject_lattice(error, reason);
      }
      maze_file_add_wall(file, (GpfMazePoint){x, y}, side);
    }
  }
  return true;
}

/* Finds the solid cells and those in the margin. Walls through many others mean a wrong lattice. */
static bool read_interiors(const MazePixels *pixels, const MazeBitmap *walls,
                           const MazeBitmap *margin, const MazeCluster *cluster,
                           const MazeLattice *lattice, GpfMazeFile *file, GError **error) {
  const GArray *columns = lattice->lines[AXIS_X];
  const GArray *rows = lattice->lines[AXIS_Y];
  float inset = cluster->wall_width / 2.0F + 1;
  guint8 blob_hues = maze_find_blob_hues(pixels);
  guint64 stray_count = 0;
  guint8 *cell = file->cells->data;
  for (guint row = 0; row < file->size.height; row++) {
    for (guint column = 0; column < file->size.width; column++, cell++) {
      float left = get_line(columns, column);
      float top = get_line(rows, row);
      float right = get_line(columns, column + 1);
      float bottom = get_line(rows, row + 1);
      GpfMazePoint centre = {lroundf((left + right) / 2), lroundf((top + bottom) / 2)};
      MazeRectangle interior = {MIN(ceilf(left + inset), centre.x),
                                MIN(ceilf(top + inset), centre.y), MAX(right - inset, centre.x) + 1,
                                MAX(bottom - inset, centre.y) + 1};
      guint64 wall_count = maze_bitmap_count(walls, interior);
      bool is_outside = margin->words && maze_bitmap_get(margin, centre.x, centre.y);
      bool is_filled = wall_count ==
                       (guint64)(interior.right - interior.left) * (interior.bottom - interior.top);
      if (is_filled && !is_outside && cluster->passage_width < MIN_PASSAGE_WIDTH_FOR_SOLID_CELLS)
        return reject_lattice(error, "its passages are under 6 pixels wide, and some are filled");
      if (is_filled && !is_outside &&
          pixels->hue_flags[(gsize)centre.y * walls->width + centre.x] & blob_hues)
        return reject_lattice(error, "a coloured mark cannot be told from the walls around it");
      if (is_outside || is_filled)
        *cell |= GPF_MAZE_SOLID;
      else
        stray_count += wall_count;
      file->is_masked |= is_outside;
    }
  }
  return stray_count <= MAX_STRAY_FRACTION * maze_bitmap_count(walls, cluster->bounds) ||
         reject_lattice(error, "many of its walls are neither horizontal nor vertical");
}

bool maze_detect_cells(const MazePixels *pixels, const MazeBitmap *walls, const MazeBitmap *margin,
                       const MazeCluster *cluster, MazeLattice *lattice, GpfMazeFile *file,
                       GError **error) {
  if (!cluster->is_member)
    return reject_lattice(error, "it has no walls");
  if (!pixels->is_exact && cluster->passage_width < MIN_PASSAGE_WIDTH_FOR_COLOR &&
      maze_find_blob_hues(pixels))
    return reject_lattice(error, "its passages are too narrow to tell coloured marks from walls");
  if (!find_lattice(walls, cluster, lattice, error))
    return false;
  const GArray *columns = lattice->lines[AXIS_X];
  const GArray *rows = lattice->lines[AXIS_Y];
  if (!maze_file_allocate(file, columns->len - 1, rows->len - 1, error) ||
      !read_walls(walls, cluster, lattice, AXIS_X, file, error) ||
      !read_walls(walls, cluster, lattice, AXIS_Y, file, error))
    return false;

  return read_interiors(pixels, walls, margin, cluster, lattice, file, error);
}

void maze_lattice_clear(MazeLattice *lattice) {
  g_clear_pointer(&lattice->lines[AXIS_X], g_array_unref);
  g_clear_pointer(&lattice->lines[AXIS_Y], g_array_unref);
}

static guint find_cell_index(const GArray *lines, guint position) {
  guint index = 0;
  while (index + 2 < lines->len && get_line(lines, index + 1) <= position)
    index++;
  return index;
}

GpfMazePoint maze_lattice_get_cell(const MazeLattice *lattice, GpfMazePoint pixel) {
  return (GpfMazePoint){find_cell_index(lattice->lines[AXIS_X], pixel.x),
                        find_cell_index(lattice->lines[AXIS_Y], pixel.y)};
}
