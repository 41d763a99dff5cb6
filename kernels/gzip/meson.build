subdir('compress')
subdir('decompress')
