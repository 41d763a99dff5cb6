/* Admits concurrent batches to each ordered section one at a time, by their sequence numbers. */
#pragma once

#include "gpf/codec.h"

typedef struct GpfSequencer GpfSequencer;

GpfSequencer *gpf_sequencer_new(void);
void gpf_sequencer_free(GpfSequencer *sequencer);

guint64 gpf_sequencer_acquire_sequence_number(GpfSequencer *sequencer);

/* See gpf_batch_enter(). Returns immediately if the batch is inside `section` already. */
gboolean gpf_sequencer_enter(GpfSequencer *sequencer, guint64 sequence_number,
                             GpfOrderedSection section, GError **error);
void gpf_sequencer_leave(GpfSequencer *sequencer, guint64 sequence_number,
                         GpfOrderedSection section);

/* Makes gpf_sequencer_enter() fail permanently from `sequence_number` on. A failed batch cancels
 * its successors, and then reports its own error in order. */
void gpf_sequencer_cancel_from(GpfSequencer *sequencer, guint64 sequence_number);
