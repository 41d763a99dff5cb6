kernel_sources += files('block_writer.c', 'encoder.c')
foreach name : ['deflate', 'hash_chains', 'huffman', 'pack', 'parse',
    'chunks/blocks', 'chunks/encoder', 'chunks/hash_chains', 'chunks/parse', 'chunks/search']
  cuda_sources += 'deflate' / name + '.cu'
endforeach

subdir('inflate')
