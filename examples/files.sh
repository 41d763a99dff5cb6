#!/usr/bin/env bash
# File handling for scripts that run gst-launch-1.0. Source it after `set -euo pipefail`.
#
# A file name never goes into a pipeline description, where a backslash, a quote and `!` are syntax.
# The shell opens the file, and the pipeline uses the descriptor.

readonly TEMPORARY_PREFIX=.gpufilters-tmp-

exit_with_error() {
  printf '%s: %s\n' "${0##*/}" "$1" >&2
  exit 1
}

# Arguments: VARIABLE REALPATH_ARGUMENT... Unlike `$(realpath)`, preserves every byte of the path.
resolve_path() {
  LC_ALL=C IFS= read -rd '' "$1" < <(realpath -z "${@:2}")
}

# Arguments: INPUT OUTPUT. Also detects symbolic and hard links.
check_distinct_files() {
  [[ ! -f $1 || ! $1 -ef $2 ]] || exit_with_error "The input $1 is also the output."
}

# Arguments: INPUT_DIRECTORY OUTPUT. A new file in the directory is allowed: it replaces no input.
check_outside_directory() {
  local directory output
  resolve_path directory -e -- "$1"
  resolve_path output -m -- "$2"
  [[ ! -f $2 || $output != "${directory%/}"/* ]] ||
    exit_with_error "The output $2 is also an input in $1."
}

# Arguments: INPUT ELEMENT... A regular file gets `filesrc`, which the elements read fastest.
launch_from_file() {
  # gst-launch-1.0 can hang if the first read fails before its main loop runs.
  [[ ! -d $1 ]] || exit_with_error "The input $1 is a directory."
  local source=(fdsrc blocksize=65536)
  [[ ! -f $1 ]] || source=(filesrc location=/dev/stdin)
  gst-launch-1.0 -q "${source[@]}" ! "${@:2}" <"$1"
}

# Arguments: COMMAND... `fdsink` seeks to offset 0, which overwrites earlier output if standard
# output is a file; a pipe prevents that. `cat` ignores Ctrl-C, so it copies the final bytes too.
write_stdout() {
  "$@" | env --ignore-signal=INT cat
}

# Arguments: OUTPUT COMMAND... Standard output, another descriptor, a device or a FIFO.
write_stream() {
  if [[ $1 -ef /dev/stdout ]]; then
    write_stdout "${@:2}"
  else
    write_stdout "${@:2}" >>"$1"
  fi
}

is_stream() {
  [[ $1 -ef /dev/stdout || $1 == /dev/stderr || $1 == /dev/fd/* || (-e $1 && ! -f $1) ]]
}

# Sets `target` to the file that the argument resolves to, and `temporary` to a new file in the same
# directory, with the permissions that `target` has or would get.
create_temporary_file() {
  target=
  resolve_path target -- "$1"
  [[ ! -e $target || -w $target ]] || exit_with_error "The output $1 is not writable."
  temporary=$(mktemp -- "${target%/*}/${TEMPORARY_PREFIX}XXXXXX")
  trap 'rm -f -- "$temporary"' EXIT
  if [[ -e $target ]]; then
    chmod --reference="$target" -- "$temporary"
  else
    chmod '=rw' -- "$temporary"
  fi
}

# Arguments: OUTPUT COMMAND... Replaces the file with the command's standard output on success only.
write_file() {
  if is_stream "$1"; then
    write_stream "$@"
    return
  fi
  create_temporary_file "$1"
  trap 'exit 130' INT # gst-launch-1.0 handles Ctrl-C, after which the script would continue.
  "${@:2}" >"$temporary"
  mv -fT -- "$temporary" "$target"
}

restore_previous_file() {
  if [[ -s $target ]]; then
    printf 'The recording ended early. The previous file is now %s\n' "$backup" >&2
  else
    mv -fT -- "$backup" "$target"
  fi
}

# Arguments: OUTPUT COMMAND... The file is readable while it grows, and a failure keeps what has
# been recorded. An existing file is deleted on success only.
write_live_file() {
  if is_stream "$1"; then
    write_stream "$@"
    return
  fi
  if [[ ! -e $1 ]]; then
    "${@:2}" >"$1"
    return
  fi
  create_temporary_file "$1"
  backup=$temporary.previous
  mv -T -- "$target" "$backup"
  trap restore_previous_file EXIT
  mv -T -- "$temporary" "$target"
  "${@:2}" >"$target"
  trap - EXIT
  rm -- "$backup"
}
