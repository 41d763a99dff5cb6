/* What the maze elements share: a synchronous session for lists of mazes. */
#pragma once

#include "core/backend.h"
#include "gpf/maze_codec.h"
#include "maze/layout.h"

G_BEGIN_DECLS

/* Mazes pass between these elements in buffer lists, so that they share launches and threads. Only
 * a flush interrupts a list, so lists grow only while downstream processes one within this time. */
#define GST_GPF_MAX_LIST_MICROSECONDS 25000

/* The nanoseconds that a CPU spends on a maze, and a GPU would save. */
typedef struct {
  double parallel; /* divided among all threads */
  double serial;   /* on one thread */
} GstGpfMazeCost;

typedef struct {
  GstGpfBackendState backend_state;
  gboolean accepts_device_memory; /* these two describe downstream */
  gboolean accepts_lists; /* it is a maze filter; multifilesink would write a list as one file */
  gboolean has_rejected_caps; /* this element or a later one has posted an error about the caps */
  GstGpfMazeCost cost;        /* of this element and of those that would follow it to the GPU */
  guint cpu_count;

  GstBufferList *outputs; /* these two during gst_gpf_maze_worker_process() */
  GError *error;
} GstGpfMazeWorker;

/* Elements pass their costs upstream in the ALLOCATION query, so that the first of a chain starts
 * the GPU if that is faster for the whole chain. A rejection of caps takes the same route, since a
 * CAPS event cannot keep a source from generating a large maze in vain. */
void gst_gpf_maze_worker_parse_allocation(GstGpfMazeWorker *worker, GstGpfMazeCost element_cost,
                                          GstQuery *query);
void gst_gpf_maze_worker_propose_allocation(GstGpfMazeWorker *worker, GstQuery *query);

/* The `cpu_cost` of a GpfMazeRequest. */
guint64 gst_gpf_maze_worker_estimate_cost(const GstGpfMazeWorker *worker, gboolean is_in_list);

/* Takes ownership of `codec`. */
void gst_gpf_maze_worker_open_session(GstGpfMazeWorker *worker, GpfCodec *codec);

/* Processes `maze_count` mazes in the open session; `cells` is NULL for a generator. Returns a
 * buffer for each, or fewer with `error` set and the session closed. */
GstBufferList *gst_gpf_maze_worker_process(GstGpfMazeWorker *worker, GpfBytes *const *cells,
                                           GpfMazeRequest *requests, guint maze_count,
                                           GError **error);

/* The flow return for `error`, which is posted unless it is a cancellation. */
GstFlowReturn gst_gpf_maze_worker_report_error(GstGpfMazeWorker *worker, const GError *error);

GstBuffer *gst_gpf_take_first_buffer(GstBufferList *list);

G_END_DECLS
