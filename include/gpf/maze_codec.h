/* The maze operations as codecs for gpf_codec_session_write_frame(). A frame is one maze. */
#pragma once

#include "gpf/codec.h"
#include "gpf/maze_image.h"

G_BEGIN_DECLS

/* The break-even cost of these codecs: the nanoseconds that CUDA adds to a process. */
#define GPF_MAZE_BREAK_EVEN_COST 370000000

/* The descriptor of a maze. */
typedef struct {
  guint64 cpu_cost;          /* the nanoseconds that the GPU would save */
  guint64 index;             /* for a generator: added to the seed; consecutive until a drain */
  double hidden_fraction;    /* for a renderer: of the path, at its end, from 0 to 1 */
  GpfMazeSolveResult result; /* set by a solver */
} GpfMazeRequest;

typedef enum {
  GPF_MAZE_OUTPUT_PNG,
  GPF_MAZE_OUTPUT_FRAME,
  GPF_MAZE_OUTPUT_SVG,
  GPF_MAZE_OUTPUT_TEXT
} GpfMazeOutputType;

typedef struct {
  GpfMazeOutputType type;
  GpfMazeImage image;    /* except for text */
  GpfPixelFormat format; /* of a raw frame */
  guint text_margin;     /* see gpf_maze_write_text() */
} GpfMazeOutput;

/**
 * gpf_maze_generator_new:
 * @parameters: copied; they must pass gpf_maze_check_parameters()
 * @mask: (nullable) (transfer none): from gpf_maze_load_mask(); cells outside it are solid
 *
 * Returns: (transfer full): a codec that emits the cells of a maze for each frame, which is empty
 */
GpfCodec *gpf_maze_generator_new(const GpfMazeGeneratorParameters *parameters, GpfBytes *mask);

/**
 * gpf_maze_solver_new:
 * @size: the size of each maze
 * @endpoints: see gpf_maze_solve()
 * @clearance: for a grid, the open cells that the path keeps to solid ones, in both x and y
 *
 * Returns: (transfer full): a codec that emits the cells of each maze with its path marked
 */
GpfCodec *gpf_maze_solver_new(GpfMazeSize size, GpfMazeEndpoints endpoints, guint clearance);

/**
 * gpf_maze_renderer_new:
 * @layout: copied
 * @output: copied; the `is_masked` and `fills_cells` of its image follow from @layout
 *
 * Returns: (transfer full): a codec that emits each maze as a PNG file, a raw frame, SVG or text
 */
GpfCodec *gpf_maze_renderer_new(const GpfMazeLayout *layout, const GpfMazeOutput *output);

G_END_DECLS
