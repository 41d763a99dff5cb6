#!/usr/bin/env bash
# Pipelines to copy. Run one with `recipes.sh NAME ARGUMENT...`, once the plugin is installed or on
# GST_PLUGIN_PATH. Live ones pass -e, so that Ctrl-C finishes the file.
set -euo pipefail

# shellcheck source=examples/files.sh
source "$(dirname -- "$(realpath -- "$0")")/files.sh"

# compress FILE OUT.bz2
compress() {
  check_distinct_files "$1" "$2"
  write_file "$2" launch_from_file "$1" bwtcompress ! fdsink
}

# decompress FILE.bz2 OUT
decompress() {
  check_distinct_files "$1" "$2"
  write_file "$2" launch_from_file "$1" bwtdecompress ! fdsink
}

compress_directory() {
  env --chdir="$1" tar --exclude="$TEMPORARY_PREFIX*" -cf - . |
    gst-launch-1.0 -q fdsrc blocksize=65536 ! bwtcompress ! fdsink
}

# archive DIRECTORY OUT.tar.bz2
archive() {
  check_outside_directory "$1" "$2"
  write_file "$2" compress_directory "$1"
}

# mail FILE: compressed, as MIME lines. The compressed bytes stay on the GPU.
mail() {
  check_distinct_files "$1" /dev/stdout
  write_stdout launch_from_file "$1" bwtcompress ! \
    base64enc line-length=76 line-ending=crlf final-newline=true ! fdsink
}

# data_uri FILE: with the media type of its content.
data_uri() {
  check_distinct_files "$1" /dev/stdout
  write_stdout launch_from_file "$1" typefind ! base64enc data-uri=true ! fdsink
}

# follow_log OUT.bz2: compresses standard input. Each line is on disk within a second.
follow_log() {
  check_distinct_files /dev/stdin "$1"
  local sink=(filesink location=/dev/stdout) # It calls fsync(), which fails on a pipe.
  if is_stream "$1"; then sink=(fdsink); fi
  write_live_file "$1" gst-launch-1.0 -q -e fdsrc ! bwtcompress flush-interval=1000000000 ! \
    "${sink[@]}"
}

# record FRAMES OUT: lossless live video, with its caps and timestamps. -1 frames is until Ctrl-C.
record() {
  write_live_file "$2" gst-launch-1.0 -q -e \
    videotestsrc is-live=true pattern=ball num-buffers="$1" ! \
    video/x-raw,format=I420,width=320,height=240 ! bwtcompress ! gdppay ! fdsink
}

# play FILE SINK...: plays that back, for instance to autovideosink.
play() {
  check_distinct_files "$1" /dev/stdout
  write_stdout launch_from_file "$1" gdpdepay ! bwtdecompress ! videoconvert ! "${@:2}"
}

# stills FRAMES DIRECTORY: a PNG for each frame.
stills() {
  gst-launch-1.0 -q videotestsrc num-buffers="$1" ! video/x-raw,format=RGB ! gpupngenc ! \
    multifilesink location=/dev/fd/3/%05d.png 3<"$2"
}

# solve MAZE_FILE OUT.png
solve() {
  check_distinct_files "$1" "$2"
  write_file "$2" launch_from_file "$1" mazeparse ! mazesolve ! mazerender ! fdsink
}

# solve_image IMAGE OUT.png: a photo or a screenshot. Properties of mazesolve may follow.
solve_image() {
  check_distinct_files "$1" "$2"
  write_file "$2" launch_from_file "$1" decodebin ! mazeparse ! mazesolve "${@:3}" ! \
    mazerender marks=true ! fdsink
}

# Arguments: SEED TITLE ELEMENT... An HTML page of six mazes.
write_puzzle_page() {
  echo "<section><h1>$2</h1>"
  write_stdout gst-launch-1.0 -q mazesrc width=24 height=20 algorithm=backtracker seed="$1" \
    num-buffers=6 ! "${@:3}" mazerender marks=true margin=24 ! image/svg+xml ! fdsink
  echo '</section>'
}

write_puzzle_sheet() {
  echo '<!DOCTYPE html><title>Mazes</title><style>section { break-after: page }'
  echo 'h1 { font: bold 14pt sans-serif } svg { width: 49%; height: auto }</style>'
  write_puzzle_page "$1" "Mazes $1"
  write_puzzle_page "$1" "Solutions to mazes $1" mazesolve !
}

# puzzle_sheet SEED OUT.html: a page of puzzles and a page of their solutions, to print.
puzzle_sheet() {
  [[ $1 =~ ^[0-9]+$ ]] || exit_with_error "The seed $1 is not a number."
  write_file "$2" write_puzzle_sheet "$1"
}

# maze_video FRAMES OUT.webm
maze_video() {
  write_file "$2" gst-launch-1.0 -q mazesrc num-buffers="$1" ! mazesolve ! mazerender ! \
    video/x-raw,width=1280,height=720 ! videoconvert ! vp8enc deadline=1 ! webmmux ! fdsink
}

usage=$(grep -E '^# [a-z_]+ [A-Z]{2}' -- "$0" | cut -c3-)
if [[ $'\n'$usage != *$'\n'"${1:-} "* ]]; then
  echo "$usage" >&2
  exit 2
fi
"$@"
