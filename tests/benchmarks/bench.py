"""Times the elements beside the peers that are installed, and prints one table.

Each NAME_rows.py in this directory is a family, with a function `run(bench)`. It needs only
the built files: set GPF_BUILD_DIR and GST_PLUGIN_PATH to run it without ./dev.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import table
from session import GB, Bench

HERE = Path(__file__).resolve().parent
FAMILIES = sorted(path.stem.removesuffix("_rows") for path in HERE.glob("*_rows.py"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help=f"some of: {', '.join(FAMILIES)}")
    parser.add_argument("--match", default="", help="only work whose name has this regex")
    parser.add_argument("--largest", type=float, help="cut inputs to this many GB")
    parser.add_argument("--scratch", default="/dev/shm", help="a directory in RAM (%(default)s)")
    parser.add_argument("--json", type=Path, help="also write the rows here")
    arguments = parser.parse_args()
    if unknown := set(arguments.families) - set(FAMILIES):
        parser.error(f"no such family: {', '.join(unknown)}")
    return arguments


def run_family(family: str, bench: Bench) -> bool:
    start = time.monotonic()
    try:
        importlib.import_module(f"{family}_rows").run(bench)
    except FileNotFoundError as error:
        print(
            f"{family}: the remainder is skipped, since {error.filename} is absent", file=sys.stderr
        )
    except (subprocess.CalledProcessError, AssertionError) as error:
        print(f"{family}: FAILED: {error!r}", file=sys.stderr)
        return False
    print(f"{family}: took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return True


def main() -> int:
    arguments = parse_arguments()
    build = Path(os.environ.get("GPF_BUILD_DIR", HERE / "../../build")).resolve()
    public_data = Path(os.environ.get("GPF_DATA_DIR", HERE / "../../../shared/data")).resolve()
    devices = subprocess.check_output([build / "tools/gpf-devices"], text=True)
    has_gpu = "compute capability" in devices
    print(f"{os.cpu_count()} cores. {devices}", flush=True)

    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        # A file, its encoding and a copy of either have to fit.
        capacity = os.statvfs(scratch).f_bavail * os.statvfs(scratch).f_frsize // 4
        default = min(capacity, 16 * GB if has_gpu else GB // 10)
        largest = int(arguments.largest * GB) if arguments.largest else default
        bench = Bench(build, public_data, Path(scratch), has_gpu, largest, arguments.match)
        try:
            passed = [run_family(family, bench) for family in arguments.families or FAMILIES]
        except KeyboardInterrupt:
            passed = [False]

    print(table.markdown(bench.rows))
    if arguments.json:
        table.save(bench.rows, arguments.json)
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
