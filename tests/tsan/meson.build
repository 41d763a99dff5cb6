# Instrumentation would make the annotations' own atomic operations synchronize all threads.
test_deps += declare_dependency(link_whole: static_library('glib_annotations', 'glib_annotations.c',
  c_args: '-fno-sanitize=thread', dependencies: gst_deps))

test('tsan_detection', executable('detection', 'detection.c', dependencies: test_deps),
  args: '--tap', protocol: 'tap', suite: 'cpu')
