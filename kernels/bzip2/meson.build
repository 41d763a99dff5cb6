subdir('decompress')
subdir('compress')
