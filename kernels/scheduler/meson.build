kernel_sources += files('batch.c', 'dispatcher.c', 'emitter.c', 'input_queue.c', 'policy.c',
  'sequencer.c', 'session.c', 'stager.c')
