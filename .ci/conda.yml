channels:
  - conda-forge
dependencies:
  - gstreamer=1.28
  - gst-plugins-base=1.28
  - gst-plugins-good=1.28
  - simdutf>=8
  - gcc=13 # the oldest supported version
  - meson
  - ninja
  - pkg-config
  - glib
  - libpng
  - bzip2
  - zlib
  - expat
  - pytest
  - pillow
  - numpy
  - pygobject
