#include "maze/layout.h"

#define FINDINGS_META "GstGpfMazeFindingsMeta"

void gst_gpf_maze_layout_to_caps(const GpfMazeLayout *layout, GstCaps *caps) {
  gst_caps_set_simple(caps, "width", G_TYPE_INT, layout->size.width, "height", G_TYPE_INT,
                      layout->size.height, nullptr);
  if (layout->grid)
    gst_caps_set_simple(caps, "grid", G_TYPE_BOOLEAN, TRUE, nullptr);
  if (layout->is_masked)
    gst_caps_set_simple(caps, "masked", G_TYPE_BOOLEAN, TRUE, nullptr);
  if (layout->passage_width > 1)
    gst_caps_set_simple(caps, "passage-width", G_TYPE_INT, layout->passage_width, nullptr);
}

gboolean gst_gpf_maze_layout_from_caps(GpfMazeLayout *layout, const GstCaps *caps, GError **error) {
  const GstStructure *fields = gst_caps_get_structure(caps, 0);
  int width = 0;
  int height = 0;
  if (!gst_structure_get_int(fields, "width", &width) ||
      !gst_structure_get_int(fields, "height", &height)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_WRONG_TYPE,
                "The caps of a maze must give its width and height.");
    return FALSE;
  }
  if (!gpf_maze_check_size(width, height, error))
    return FALSE;
  *layout = (GpfMazeLayout){.size = {width, height}};
  int passage_width = 0;
  gst_structure_get_boolean(fields, "grid", &layout->grid);
  if (layout->grid)
    gst_structure_get_int(fields, "passage-width", &passage_width);
  else
    gst_structure_get_boolean(fields, "masked", &layout->is_masked);
  layout->passage_width = CLAMP(passage_width, 0, MAX(width, height));
  return TRUE;
}

static const char *register_findings_meta(void) {
  static const GstMetaInfo *info;
  if (g_once_init_enter(&info)) {
    static const char *tags[] = {nullptr};
    g_once_init_leave(&info,
                      gst_meta_register_custom(FINDINGS_META, tags, nullptr, nullptr, nullptr));
  }
  return FINDINGS_META;
}

void gst_gpf_buffer_add_endpoint_findings(GstBuffer *buffer, const char *findings) {
  GstCustomMeta *meta = gst_buffer_add_custom_meta(buffer, register_findings_meta());
  gst_structure_set(gst_custom_meta_get_structure(meta), "findings", G_TYPE_STRING, findings,
                    nullptr);
}

const char *gst_gpf_buffer_get_endpoint_findings(GstBuffer *buffer) {
  GstCustomMeta *meta = gst_buffer_get_custom_meta(buffer, register_findings_meta());
  return meta ? gst_structure_get_string(gst_custom_meta_get_structure(meta), "findings") : nullptr;
}
