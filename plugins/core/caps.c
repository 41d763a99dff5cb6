#include "core/caps.h"

#include <gst/base/gsttypefindhelper.h>

/* Enough for every common container's signature, and quick to search. */
#define TYPEFIND_BYTES (64 * GPF_KIB)
/* The size at which the typefind element accepts a weak match, or reports failure. */
#define CONCLUSIVE_BYTES (2 * GPF_KIB)

static const GstStructure *get_first_structure(const GstCaps *caps) {
  return caps && gst_caps_get_size(caps) > 0 ? gst_caps_get_structure(caps, 0) : nullptr;
}

gboolean gst_gpf_caps_have_type(const GstCaps *caps, const char *media_type) {
  return get_first_structure(caps) && gst_structure_has_name(get_first_structure(caps), media_type);
}

static GstStructure *copy_format_fields(const GstCaps *caps) {
  GstStructure *fields = gst_structure_copy(get_first_structure(caps));
  gst_structure_remove_field(fields, "streamheader");
  g_autoptr(GstCaps) original = gst_gpf_caps_get_original(caps);
  if (original) {
    g_autoptr(GstStructure) original_fields = copy_format_fields(original);
    gst_structure_set(fields, "original-caps", GST_TYPE_STRUCTURE, original_fields, nullptr);
  }
  return fields;
}

gboolean gst_gpf_caps_have_same_format(const GstCaps *caps, const GstCaps *other) {
  if (!get_first_structure(caps) || !get_first_structure(other))
    return FALSE;
  g_autoptr(GstStructure) fields = copy_format_fields(caps);
  g_autoptr(GstStructure) other_fields = copy_format_fields(other);
  return gst_structure_is_equal(fields, other_fields);
}

/* Mapping any other type of memory, such as memory:NVMM, gives a handle or tiled data. */
static const char *const readable_memory_features[] = {
    GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY, "memory:CUDAMemory", "memory:GLMemory", nullptr};

static gboolean is_memory_feature(const char *feature) {
  return g_str_has_prefix(feature, "memory:");
}

static gboolean has_readable_memory(GstCapsFeatures *features, GstStructure *structure,
                                    gpointer unused) {
  for (guint i = 0; features && i < gst_caps_features_get_size(features); i++) {
    const char *feature = gst_caps_features_get_nth(features, i);
    if (is_memory_feature(feature) && !g_strv_contains(readable_memory_features, feature))
      return FALSE;
  }
  return TRUE;
}

static GstCaps *copy_readable_structures(const GstCaps *caps) {
  GstCaps *readable = gst_caps_copy(caps);
  gst_caps_filter_and_map_in_place(readable, has_readable_memory, nullptr);
  return readable;
}

/* A structure without a memory feature is in system memory, so `replacement` is never that. */
static GstCaps *replace_memory_features(const GstCaps *caps, const char *replacement) {
  GstCaps *result = gst_caps_copy(caps);
  for (guint i = 0; i < gst_caps_get_size(caps); i++) {
    const GstCapsFeatures *original = gst_caps_get_features(caps, i);
    GstCapsFeatures *features = gst_caps_features_new_empty();
    if (replacement)
      gst_caps_features_add(features, replacement);
    for (guint j = 0; j < gst_caps_features_get_size(original); j++)
      if (!is_memory_feature(gst_caps_features_get_nth(original, j)))
        gst_caps_features_add(features, gst_caps_features_get_nth(original, j));
    gst_caps_set_features(result, i, features);
  }
  return result;
}

GstCaps *gst_gpf_caps_strip_memory_features(const GstCaps *caps) {
  return replace_memory_features(caps, nullptr);
}

static GstCaps *add_readable_memory_features(const GstCaps *caps) {
  GstCaps *result = gst_gpf_caps_strip_memory_features(caps);
  for (const char *const *feature = readable_memory_features + 1; *feature; feature++)
    gst_caps_append(result, replace_memory_features(caps, *feature));
  return result;
}

gboolean gst_gpf_query_readable_caps(GstPad *sinkpad, GstQuery *query, GstCaps *allowed) {
  gboolean is_accept_query = GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS;
  GstCaps *offered = nullptr;
  (is_accept_query ? gst_query_parse_accept_caps : gst_query_parse_caps)(query, &offered);

  g_autoptr(GstCaps) template_caps = gst_pad_get_pad_template_caps(sinkpad);
  g_autoptr(GstCaps) supported = add_readable_memory_features(allowed ? allowed : template_caps);
  g_autoptr(GstCaps) filter = offered ? copy_readable_structures(offered) : gst_caps_new_any();
  g_autoptr(GstCaps) result = gst_caps_intersect_full(filter, supported, GST_CAPS_INTERSECT_FIRST);
  if (is_accept_query)
    gst_query_set_accept_caps_result(query, !gst_caps_is_empty(result));
  else
    gst_query_set_caps_result(query, result);
  return TRUE;
}

GstCaps *gst_gpf_caps_encode(const char *type, const GstCaps *input, gboolean framed) {
  GstCaps *caps = gst_caps_new_empty_simple(type);
  if (framed)
    gst_caps_set_simple(caps, "framed", G_TYPE_BOOLEAN, TRUE, nullptr);
  if (get_first_structure(input)) {
    g_autoptr(GstCaps) original = gst_gpf_caps_strip_memory_features(input);
    gst_caps_set_simple(caps, "original-caps", GST_TYPE_CAPS, original, nullptr);
  }
  return caps;
}

GstCaps *gst_gpf_caps_get_original(const GstCaps *encoded) {
  const GstStructure *structure = get_first_structure(encoded);
  const GValue *value = structure ? gst_structure_get_value(structure, "original-caps") : nullptr;
  g_autoptr(GstCaps) caps = nullptr;
  if (value && GST_VALUE_HOLDS_CAPS(value))
    caps = g_value_dup_boxed(value);
  else if (value && G_VALUE_HOLDS_STRING(value)) /* as typed in a capsfilter */
    caps = gst_caps_from_string(g_value_get_string(value));
  return caps && gst_caps_is_fixed(caps) ? g_steal_pointer(&caps) : nullptr;
}

GstCaps *gst_gpf_caps_typefind(GstPad *srcpad, GpfBytes *start) {
  g_autoptr(GpfBytes) range = gpf_bytes_slice(start, 0, MIN(start->size, TYPEFIND_BYTES));
  g_autoptr(GpfBytes) host = range->size > 0 ? gpf_bytes_to_host(range, nullptr) : nullptr;
  GstTypeFindProbability probability = GST_TYPE_FIND_NONE;
  g_autoptr(GstCaps) found =
      host ? gst_type_find_helper_for_data(GST_OBJECT(srcpad), host->data, host->size, &probability)
           : nullptr;
  gboolean is_conclusive = start->size >= CONCLUSIVE_BYTES || probability >= GST_TYPE_FIND_LIKELY;
  if (!found)
    found = gst_caps_new_empty_simple("application/octet-stream");
  if (is_conclusive && gst_caps_is_fixed(found) && gst_pad_peer_query_accept_caps(srcpad, found))
    return g_steal_pointer(&found);

  /* The caps of a downstream capsfilter. Without one, push no caps, as `filesrc` does. */
  g_autoptr(GstCaps) requested = gst_pad_peer_query_caps(srcpad, nullptr);
  return gst_caps_is_fixed(requested) ? g_steal_pointer(&requested) : nullptr;
}
