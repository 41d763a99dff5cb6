kernel_sources += files(
  'backend.c', 'codecs.c', 'maze.c', 'image.c',
  'draw_cpu.c', 'kruskal_cpu.c', 'passes_cpu.c', 'solve_cpu.c', 'walks_cpu.c',
  'wilson_thin_cpu.c',
  'binary_grid.c', 'box_drawing.c', 'endpoints.c', 'hash_grid.c', 'micromouse.c', 'movingai.c',
  'parse.c', 'reader.c', 'wall_lists.c',
  'bitmap.c', 'components.c',
  'recognition/cluster.c', 'recognition/interpret.c', 'recognition/lattice.c',
  'recognition/markers.c', 'recognition/outline.c', 'recognition/parse_image.c',
  'recognition/refine.c', 'recognition/ridges.c', 'recognition/threshold.c',
  'centre_line.c', 'mask.c', 'overlay.c', 'path.c', 'svg_writer.c', 'text_writer.c',
)
foreach name : ['contract', 'corridors', 'draw', 'kruskal', 'passes', 'search', 'solve']
  cuda_sources += 'maze' / name + '.cu'
endforeach
