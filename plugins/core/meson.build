core_sources = files(
  'bytefilter.c',
  'caps.c',
  'backend.c',
  'errors.c',
  'framing.c',
  'graph.c',
  'input.c',
  'largefile.c',
  'latency.c',
  'memory.c',
  'output.c',
  'packetizer.c',
  'preroll.c',
  'puller.c',
  'queries.c',
  'rawaudio.c',
  'rawvideo.c',
  'timeline.c',
  'tunnel.c',
  'upstream.c',
)

core_includes = include_directories('..')
core = static_library('core', core_sources,
  c_args: library_c_args,
  include_directories: [core_includes, library_includes],
  dependencies: gst_deps,
  pic: true)
