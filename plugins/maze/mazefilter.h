/* The base class of elements that produce one buffer, or an animation, from each maze. The mazes of
 * a buffer list share batches; no maze waits for later input. */
#pragma once

#include "maze/animation.h"
#include "maze/worker.h"

G_BEGIN_DECLS

#define GST_TYPE_GPF_MAZE_FILTER (gst_gpf_maze_filter_get_type())
#define GST_GPF_MAZE_FILTER(object) ((GstGpfMazeFilter *)(object))
GType gst_gpf_maze_filter_get_type(void);

typedef struct {
  GstElement parent;
  GstPad *sinkpad;
  GstPad *srcpad;
  GstGpfMazeWorker worker;

  GpfMazeLayout layout;          /* from the input caps; 0 by 0 until they have been accepted */
  GstGpfMazeAnimation animation; /* the subclass sets it up, if it has one */
  guint64 outputs_done;
  gboolean in_list; /* the current input is a buffer list */
} GstGpfMazeFilter;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstGpfMazeFilter, gst_object_unref)

/* A subclass adds the template of the source pad. */
typedef struct {
  GstElementClass parent;
  /* Checks the properties, and posts any error. */
  gboolean (*start)(GstGpfMazeFilter *filter);
  /* The output caps for `input`, which has been read into `layout`. */
  GstCaps *(*negotiate)(GstGpfMazeFilter *filter, GstCaps *input, GError **error);
  /* These two are for mazes as negotiated. */
  GstGpfMazeCost (*estimate_cost)(GstGpfMazeFilter *filter);
  GpfCodec *(*new_codec)(GstGpfMazeFilter *filter);
  /* Optional: called for each output, which has the metadata of its input, before its batch is
   * pushed. A failure ends the stream before that output. */
  gboolean (*finish_maze)(GstGpfMazeFilter *filter, const GpfMazeRequest *request,
                          GstBuffer *output, GError **error);
} GstGpfMazeFilterClass;

G_END_DECLS
