#!/usr/bin/env bash
# Compresses one large file on several GPUs or hosts, with GNU parallel. Each worker compresses one
# chunk to a .bz2 stream, and the concatenated streams are one valid .bz2 file.
#
#   spread.sh FILE WORKERS [PARALLEL_OPTION...] > FILE.bz2
#   spread.sh big.tar 4                   # GPUs 0 to 3 of this host
#   spread.sh big.tar 2 --sshlogin a,b    # GPUs 0 and 1 of hosts a and b
#
# WORKERS counts the workers on each host, which needs gpf-bzip2 on its PATH. GPUS is the number of
# GPUs on each host, if that is not WORKERS.
set -euo pipefail
(($# >= 2)) || { sed -n '2,10s/^# \?//p' <"$0" >&2 && exit 2; }
file=$1
worker_count=$2
gpu_count=${GPUS:-$worker_count}
shift 2

# shellcheck source=examples/files.sh
source "$(dirname -- "$(realpath -- "$0")")/files.sh"
check_distinct_files "$file" /dev/stdout
[[ $gpu_count =~ ^[1-9][0-9]*$ ]] ||
  exit_with_error "The GPU count is \"$gpu_count\"; expected a positive integer."

# An empty file or a pipe cannot be split, and becomes one stream.
if [[ ! -f $file || ! -s $file ]]; then
  exec gpf-bzip2 <"$file"
fi

# parallel interprets some file names, such as `-`, so it gets the descriptor's path.
exec {input}<"$file"

# parallel assigns its 1-based slots to the hosts in turn, and `--block -1` makes a chunk for each.
device="{= \$_ = int((slot() - 1) / keys %Global::host) % $gpu_count =}"
parallel --will-cite --pipepart --arg-file "/proc/$$/fd/$input" --block -1 --recend '' \
  --keep-order --halt now,fail=1 --jobs "$worker_count" "$@" "gpf-bzip2 --device $device"
