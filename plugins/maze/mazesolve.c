/**
 * SECTION:element-mazesolve
 *
 * Marks a shortest path from the start of each maze to its nearest goal, and posts an element
 * message named `maze-solved`. Its `length` is the number of moves, or -1 if there is no path; its
 * `index` counts the mazes from 0, and `timestamp` is that of the maze's buffer. With
 * `report-path`, its `path` is an array of x,y pairs.
 *
 * |[
 * gst-launch-1.0 -m mazesrc braid=0.3 ! mazesolve ! mazerender ! filesink location=solved.png
 * ]|
 */
#include "core/memory.h"
#include "elements.h"
#include "maze/mazefilter.h"

/* A CPU's nanoseconds for a cell. */
#define PARALLEL_COST 12
#define SERIAL_COST 1.5

enum { PROP_START = GST_GPF_PROP_FIRST_SUBCLASS, PROP_GOAL, PROP_CLEARANCE, PROP_REPORT_PATH };

typedef struct {
  const char *name;
  char *text; /* the property, under the object lock */
  gboolean given;
  gint64 x;
  gint64 y;
} Endpoint;

#define GST_TYPE_MAZE_SOLVE (gst_maze_solve_get_type())
G_DECLARE_FINAL_TYPE(GstMazeSolve, gst_maze_solve, GST, MAZE_SOLVE, GstGpfMazeFilter)

struct _GstMazeSolve {
  GstGpfMazeFilter parent;
  Endpoint start;
  Endpoint goal;
  int clearance_property; /* these two under the object lock */
  gboolean reports_path_property;

  GpfMazeEndpoints ends;
  int clearance; /* these two as they were at start */
  gboolean reports_path;
};

G_DEFINE_TYPE(GstMazeSolve, gst_maze_solve, GST_TYPE_GPF_MAZE_FILTER)
GST_ELEMENT_REGISTER_DEFINE(mazesolve, "mazesolve", GST_RANK_NONE, GST_TYPE_MAZE_SOLVE)

static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_GPF_MAZE_CAPS));

static gboolean read_coordinate(char *text, gint64 *value) {
  return g_ascii_string_to_signed(g_strstrip(text), 10, G_MININT64, G_MAXINT64, value, nullptr);
}

static gboolean read_endpoint(GstMazeSolve *self, Endpoint *end) {
  g_autofree char *text = nullptr;
  g_object_get(self, end->name, &text, nullptr);
  end->given = text && *text;
  if (!end->given)
    return TRUE;
  g_auto(GStrv) parts = g_strsplit(text, ",", -1);
  if (g_strv_length(parts) == 2 && read_coordinate(parts[0], &end->x) &&
      read_coordinate(parts[1], &end->y))
    return TRUE;
  GST_ELEMENT_ERROR(self, RESOURCE, SETTINGS,
                    ("%s=%s is not a cell. Give its column and row from the top left, such as "
                     "%s=0,5.",
                     end->name, text, end->name),
                    (nullptr));
  return FALSE;
}

static gboolean start(GstGpfMazeFilter *filter) {
  GstMazeSolve *self = GST_MAZE_SOLVE(filter);
  g_object_get(self, "clearance", &self->clearance, "report-path", &self->reports_path, nullptr);
  return gst_gpf_check_range(GST_ELEMENT(self), "clearance", self->clearance, 0,
                             GPF_MAZE_MAX_CELLS) &&
         read_endpoint(self, &self->start) && read_endpoint(self, &self->goal);
}

static gboolean resolve_endpoint(const Endpoint *end, GpfMazeSize size, guint32 *cell,
                                 GError **error) {
  if (end->given && (end->x < 0 || end->x >= size.width || end->y < 0 || end->y >= size.height)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "The %s, %" G_GINT64_FORMAT ",%" G_GINT64_FORMAT
                ", is outside the maze, whose cells go from 0,0 to %u,%u.",
                end->name, end->x, end->y, size.width - 1, size.height - 1);
    return FALSE;
  }
  *cell = end->given ? end->y * size.width + end->x : GPF_MAZE_AS_MARKED;
  return TRUE;
}

static GstCaps *negotiate(GstGpfMazeFilter *filter, GstCaps *input, GError **error) {
  GstMazeSolve *self = GST_MAZE_SOLVE(filter);
  if (self->clearance > 0 && !filter->layout.grid) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "`clearance` requires a grid of open and solid cells, such as an image or a map, "
                "but this maze has walls between its cells.");
    return nullptr;
  }
  if (!resolve_endpoint(&self->start, filter->layout.size, &self->ends.start, error) ||
      !resolve_endpoint(&self->goal, filter->layout.size, &self->ends.goal, error))
    return nullptr;
  return gst_caps_ref(input);
}

/* In the wide passages of an image every cell is a junction, so the GPU has nothing to contract. */
static GstGpfMazeCost estimate_cost(GstGpfMazeFilter *filter) {
  if (filter->layout.passage_width > 1)
    return (GstGpfMazeCost){0, 0};
  double cells = (double)filter->layout.size.width * filter->layout.size.height;
  return (GstGpfMazeCost){PARALLEL_COST * cells, SERIAL_COST * cells};
}

static void add_path_field(GstStructure *fields, const GArray *points) {
  GValue path = G_VALUE_INIT;
  gst_value_array_init(&path, points->len);
  for (guint i = 0; i < points->len; i++) {
    GpfMazePoint point = g_array_index(points, GpfMazePoint, i);
    GValue pair = G_VALUE_INIT;
    gst_value_array_init(&pair, 2);
    for (guint axis = 0; axis < 2; axis++) {
      GValue coordinate = G_VALUE_INIT;
      g_value_set_int(g_value_init(&coordinate, G_TYPE_INT), axis == 0 ? point.x : point.y);
      gst_value_array_append_and_take_value(&pair, &coordinate);
    }
    gst_value_array_append_and_take_value(&path, &pair);
  }
  gst_structure_take_value(fields, "path", &path);
}

/* `path` may be nullptr. */
static void post_solved_message(GstGpfMazeFilter *filter, GstBuffer *buffer, int length,
                                const GArray *path) {
  guint64 index = filter->outputs_done;
  GstStructure *fields =
      gst_structure_new("maze-solved", "length", G_TYPE_INT, length, "index", G_TYPE_UINT64, index,
                        "timestamp", G_TYPE_UINT64, GST_BUFFER_PTS(buffer), nullptr);
  if (path)
    add_path_field(fields, path);
  gst_element_post_message(GST_ELEMENT(filter),
                           gst_message_new_element(GST_OBJECT(filter), fields));
  if (length < 0)
    GST_ELEMENT_WARNING(filter, STREAM, FAILED,
                        ("Maze %" G_GUINT64_FORMAT " has no path from its start to a goal%s, so it "
                         "is passed on unmarked.",
                         index,
                         GST_MAZE_SOLVE(filter)->clearance > 0 ? " with that clearance" : ""),
                        (nullptr));
}

static GpfCodec *new_codec(GstGpfMazeFilter *filter) {
  GstMazeSolve *self = GST_MAZE_SOLVE(filter);
  return gpf_maze_solver_new(filter->layout.size, self->ends, self->clearance);
}

static gboolean check_result(GstGpfMazeFilter *filter, const GpfMazeSolveResult *result,
                             GstBuffer *output, GError **error) {
  const char *findings = result->start_count == 0 || result->goal_count == 0
                             ? gst_gpf_buffer_get_endpoint_findings(output)
                             : nullptr;
  if (!findings)
    return gpf_maze_check_result(result, filter->layout.size, error);
  g_set_error(
      error, GPF_ERROR, GPF_ERROR_SETTINGS,
      "The endpoints are ambiguous: the maze has %s. Set `start` and `goal` to the x,y of cells.",
      findings);
  return FALSE;
}

static gboolean finish_maze(GstGpfMazeFilter *filter, const GpfMazeRequest *request,
                            GstBuffer *output, GError **error) {
  GstMazeSolve *self = GST_MAZE_SOLVE(filter);
  const GpfMazeSolveResult *result = &request->result;
  GpfMazeSize size = filter->layout.size;
  if (!check_result(filter, result, output, error))
    return FALSE;
  bool is_unsolved_grid = result->length < 0 && filter->layout.grid;
  g_autoptr(GArray) path = nullptr;
  if (is_unsolved_grid || self->reports_path) {
    g_autoptr(GpfBytes) cells = gst_gpf_buffer_to_bytes(output, error);
    g_autoptr(GpfBytes) host = cells ? gpf_bytes_to_host(cells, error) : nullptr;
    if (!host || (is_unsolved_grid &&
                  !gpf_maze_check_grid_endpoints(host->data, size, result, self->clearance, error)))
      return FALSE;
    if (self->reports_path)
      path = gpf_maze_trace_path(host->data, size, result->start_index);
  }
  post_solved_message(filter, output, result->length, path);
  return TRUE;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  GstMazeSolve *self = GST_MAZE_SOLVE(object);
  Endpoint *endpoint = id == PROP_START ? &self->start : &self->goal;
  GST_OBJECT_LOCK(self);
  if (id == PROP_CLEARANCE) {
    self->clearance_property = g_value_get_int(value);
  } else if (id == PROP_REPORT_PATH) {
    self->reports_path_property = g_value_get_boolean(value);
  } else {
    g_free(endpoint->text);
    endpoint->text = g_value_dup_string(value);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  GstMazeSolve *self = GST_MAZE_SOLVE(object);
  GST_OBJECT_LOCK(self);
  if (id == PROP_CLEARANCE)
    g_value_set_int(value, self->clearance_property);
  else if (id == PROP_REPORT_PATH)
    g_value_set_boolean(value, self->reports_path_property);
  else
    g_value_set_string(value, id == PROP_START ? self->start.text : self->goal.text);
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  g_free(GST_MAZE_SOLVE(object)->start.text);
  g_free(GST_MAZE_SOLVE(object)->goal.text);
  G_OBJECT_CLASS(gst_maze_solve_parent_class)->finalize(object);
}

static void gst_maze_solve_class_init(GstMazeSolveClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  g_object_class_install_property(
      object_class, PROP_START,
      g_param_spec_string("start", "Start",
                          "The cell to start from, as \"x,y\" from the top left (unset: as marked)",
                          nullptr, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      object_class, PROP_GOAL,
      g_param_spec_string("goal", "Goal",
                          "The cell to reach, as \"x,y\" from the top left (unset: as marked)",
                          nullptr, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      object_class, PROP_CLEARANCE,
      g_param_spec_int("clearance", "Clearance",
                       "Open cells to keep between the path and any solid cell of a grid", G_MININT,
                       G_MAXINT, 0, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      object_class, PROP_REPORT_PATH,
      g_param_spec_boolean("report-path", "Report path",
                           "Add the path's coordinates to the maze-solved message", FALSE,
                           GST_GPF_PARAM_FLAGS));

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "Maze solver", "Filter/Maze",
                                        "Marks a shortest path through a maze, on the GPU",
                                        "The gst-gpufilters authors");

  GstGpfMazeFilterClass *filter_class = &klass->parent_class;
  filter_class->start = start;
  filter_class->negotiate = negotiate;
  filter_class->estimate_cost = estimate_cost;
  filter_class->new_codec = new_codec;
  filter_class->finish_maze = finish_maze;
}

static void gst_maze_solve_init(GstMazeSolve *self) {
  self->start.name = "start";
  self->goal.name = "goal";
}
