#include "gzip/decompress/handoff.h"

static void free_handoff(gpointer data) {
  GpfGzipHandoff *self = data;
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
  g_free(self);
}

GpfBytes *gpf_gzip_handoff_new(void) {
  GpfGzipHandoff *self = g_new0(GpfGzipHandoff, 1);
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  return gpf_bytes_wrap(self, sizeof *self, free_handoff, self);
}

void gpf_gzip_handoff_publish(GpfBytes *handoff, GpfHandoffStage stage) {
  GpfGzipHandoff *self = gpf_gzip_handoff_get_data(handoff);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  if (stage == GPF_HANDOFF_CLOSED)
    self->is_closed = TRUE;
  else
    self->stage = stage;
  g_cond_broadcast(&self->changed);
}

gboolean gpf_gzip_handoff_wait(GpfBytes *handoff, GpfHandoffStage stage, GError **error) {
  GpfGzipHandoff *self = gpf_gzip_handoff_get_data(handoff);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  while (self->stage < stage && !self->is_closed)
    g_cond_wait(&self->changed, &self->lock);
  if (self->stage < stage)
    g_set_error_literal(error, GPF_ERROR, GPF_ERROR_CANCELLED,
                        "Cancelled: an earlier batch failed.");
  return self->stage >= stage;
}
