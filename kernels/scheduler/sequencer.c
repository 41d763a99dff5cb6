#include "scheduler/sequencer.h"

struct GpfSequencer {
  GMutex lock;
  GCond advanced;
  guint64 next_number;
  guint64 cancelled_from;
  /* Of the sequence numbers from `oldest_number` on, how many sections each has left. */
  GArray *passed_section_counts;
  guint64 oldest_number;
};

GpfSequencer *gpf_sequencer_new(void) {
  GpfSequencer *sequencer = g_new0(GpfSequencer, 1);
  g_mutex_init(&sequencer->lock);
  g_cond_init(&sequencer->advanced);
  sequencer->cancelled_from = G_MAXUINT64;
  sequencer->passed_section_counts = g_array_new(FALSE, TRUE, sizeof(guint));
  return sequencer;
}

void gpf_sequencer_free(GpfSequencer *sequencer) {
  g_array_unref(sequencer->passed_section_counts);
  g_mutex_clear(&sequencer->lock);
  g_cond_clear(&sequencer->advanced);
  g_free(sequencer);
}

guint64 gpf_sequencer_acquire_sequence_number(GpfSequencer *sequencer) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sequencer->lock);
  g_array_set_size(sequencer->passed_section_counts, sequencer->passed_section_counts->len + 1);
  return sequencer->next_number++;
}

static void leave_sections(GpfSequencer *sequencer, guint64 sequence_number, guint section_count) {
  guint *passed_count = &g_array_index(sequencer->passed_section_counts, guint,
                                       sequence_number - sequencer->oldest_number);
  if (*passed_count >= section_count)
    return;
  *passed_count = section_count;
  while (sequencer->passed_section_counts->len > 0 &&
         g_array_index(sequencer->passed_section_counts, guint, 0) == GPF_SECTION_COUNT) {
    g_array_remove_index(sequencer->passed_section_counts, 0);
    sequencer->oldest_number++;
  }
  g_cond_broadcast(&sequencer->advanced);
}

static gboolean have_predecessors_left(const GpfSequencer *sequencer, guint64 sequence_number,
                                       GpfOrderedSection section) {
  for (guint i = 0; i < sequence_number - sequencer->oldest_number; i++)
    if (g_array_index(sequencer->passed_section_counts, guint, i) <= section)
      return FALSE;
  return TRUE;
}

gboolean gpf_sequencer_enter(GpfSequencer *sequencer, guint64 sequence_number,
                             GpfOrderedSection section, GError **error) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sequencer->lock);
  leave_sections(sequencer, sequence_number, section);
  while (sequence_number < sequencer->cancelled_from &&
         !have_predecessors_left(sequencer, sequence_number, section))
    g_cond_wait(&sequencer->advanced, &sequencer->lock);
  if (sequence_number < sequencer->cancelled_from)
    return TRUE;
  g_set_error_literal(error, GPF_ERROR, GPF_ERROR_CANCELLED, "The work was cancelled.");
  return FALSE;
}

void gpf_sequencer_leave(GpfSequencer *sequencer, guint64 sequence_number,
                         GpfOrderedSection section) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sequencer->lock);
  leave_sections(sequencer, sequence_number, section + 1);
}

void gpf_sequencer_cancel_from(GpfSequencer *sequencer, guint64 sequence_number) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sequencer->lock);
  sequencer->cancelled_from = MIN(sequencer->cancelled_from, sequence_number);
  g_cond_broadcast(&sequencer->advanced);
}
