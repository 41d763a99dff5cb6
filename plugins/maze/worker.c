#include "maze/worker.h"

#include "core/memory.h"

/* The launches and synchronizations of one batch on the GPU. */
#define GPU_BATCH_NANOSECONDS 1e6

static GType get_cost_api(void) {
  static gsize type;
  if (g_once_init_enter(&type)) {
    static const char *tags[] = {GST_META_TAG_MEMORY_STR, nullptr};
    g_once_init_leave(&type, gst_meta_api_type_register("GstGpfMazeCostAPI", tags));
  }
  return type;
}

void gst_gpf_maze_worker_parse_allocation(GstGpfMazeWorker *worker, GstGpfMazeCost element_cost,
                                          GstQuery *query) {
  GstGpfMazeCost downstream = {};
  guint index = 0;
  const GstStructure *fields = nullptr;
  worker->accepts_device_memory = gst_gpf_query_accepts_device_memory(query);
  worker->accepts_lists = gst_query_find_allocation_meta(query, get_cost_api(), &index);
  worker->has_rejected_caps = FALSE;
  if (worker->accepts_lists)
    gst_query_parse_nth_allocation_meta(query, index, &fields);
  if (fields)
    gst_structure_get(fields, "parallel", G_TYPE_DOUBLE, &downstream.parallel, "serial",
                      G_TYPE_DOUBLE, &downstream.serial, "rejected", G_TYPE_BOOLEAN,
                      &worker->has_rejected_caps, nullptr);
  if (!worker->accepts_device_memory)
    downstream = (GstGpfMazeCost){};
  worker->cost = (GstGpfMazeCost){element_cost.parallel + downstream.parallel,
                                  element_cost.serial + downstream.serial};
  worker->cpu_count = gpf_get_cpu_count();
}

void gst_gpf_maze_worker_propose_allocation(GstGpfMazeWorker *worker, GstQuery *query) {
  gst_gpf_propose_allocation(&worker->backend_state, query);
  g_autoptr(GstStructure) fields = gst_structure_new(
      "cost", "parallel", G_TYPE_DOUBLE, worker->cost.parallel, "serial", G_TYPE_DOUBLE,
      worker->cost.serial, "rejected", G_TYPE_BOOLEAN, worker->has_rejected_caps, nullptr);
  gst_query_add_allocation_meta(query, get_cost_api(), fields);
}

guint64 gst_gpf_maze_worker_estimate_cost(const GstGpfMazeWorker *worker, gboolean is_in_list) {
  double single_maze_time = worker->cost.parallel / worker->cpu_count + worker->cost.serial;
  gboolean shares_batch =
      is_in_list && single_maze_time * 4 < GST_GPF_MAX_LIST_MICROSECONDS * GST_USECOND;
  double saved_time = shares_batch
                          ? (worker->cost.parallel + worker->cost.serial) / worker->cpu_count
                          : single_maze_time - GPU_BATCH_NANOSECONDS;
  return CLAMP(saved_time, 0, GPF_MAZE_BREAK_EVEN_COST + 1);
}

static gboolean collect_output(gpointer data, GpfBytes *output, gboolean ends_stream) {
  gst_buffer_list_add(((GstGpfMazeWorker *)data)->outputs, gst_gpf_buffer_new(output));
  return TRUE;
}

static void store_error(gpointer data, const GError *error) {
  ((GstGpfMazeWorker *)data)->error = g_error_copy(error);
}

static gboolean accepts_device_memory(gpointer data) {
  return ((GstGpfMazeWorker *)data)->accepts_device_memory;
}

void gst_gpf_maze_worker_open_session(GstGpfMazeWorker *worker, GpfCodec *codec) {
  GpfSink sink = {.emit = collect_output,
                  .fail = store_error,
                  .accepts_device_memory = accepts_device_memory,
                  .data = worker,
                  .frames = TRUE,
                  .is_synchronous = TRUE};
  gst_gpf_backend_open_session(&worker->backend_state, codec, &sink);
}

GstBufferList *gst_gpf_maze_worker_process(GstGpfMazeWorker *worker, GpfBytes *const *cells,
                                           GpfMazeRequest *requests, guint maze_count,
                                           GError **error) {
  GpfCodecSession *session = worker->backend_state.session;
  g_autoptr(GpfBytes) empty = gpf_bytes_wrap("", 0, nullptr, nullptr);
  worker->outputs = gst_buffer_list_new_sized(maze_count);
  gboolean is_running = TRUE;
  for (guint i = 0; is_running && i < maze_count; i++)
    is_running = gpf_codec_session_write_frame(session, cells ? cells[i] : empty, &requests[i],
                                               GPF_WRITE_WAIT_FOR_FULL_BATCH);
  if (!gpf_codec_session_drain(session)) {
    gst_gpf_backend_close_session(&worker->backend_state);
    g_propagate_error(error, worker->error ? g_steal_pointer(&worker->error)
                                           : g_error_new_literal(GPF_ERROR, GPF_ERROR_CANCELLED,
                                                                 "The session was cancelled."));
  }
  return g_steal_pointer(&worker->outputs);
}

GstFlowReturn gst_gpf_maze_worker_report_error(GstGpfMazeWorker *worker, const GError *error) {
  if (g_error_matches(error, GPF_ERROR, GPF_ERROR_CANCELLED))
    return GST_FLOW_FLUSHING;
  gst_gpf_post_error(worker->backend_state.element, error);
  return GST_FLOW_ERROR;
}

GstBuffer *gst_gpf_take_first_buffer(GstBufferList *list) {
  GstBuffer *first = gst_buffer_ref(gst_buffer_list_get(list, 0));
  gst_buffer_list_remove(list, 0, 1);
  return first;
}
