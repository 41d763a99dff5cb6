"""Benchmark inputs: the public test files, and data that nothing was tuned to."""

import bz2
import ctypes
import mmap
import os
import random
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Generated samples are repeated to reach a size. No codec here looks back further than 1 MB.
SAMPLE_BYTES = 24_000_000


def _archive_files(directory: str, pattern: str) -> bytes:
    command = f"find {directory} -type f -name '{pattern}' -size -8M | sort | tar -cT - 2>/dev/null"
    head = f"{command} | head -c {4 * SAMPLE_BYTES}"
    return subprocess.run(head, shell=True, stdout=subprocess.PIPE, check=True).stdout


def _generate_lines(line: Callable[[random.Random, int], str]) -> bytes:
    rng = random.Random(1)
    return "".join(line(rng, n) for n in range(SAMPLE_BYTES // 200)).encode()


def _format_log_line(rng: random.Random, n: int) -> str:
    path = rng.choice(["/", "/api/v2/items", "/static/app.js", "/login", "/search", "/health"])
    return (
        f"192.0.2.{int(rng.paretovariate(0.7)) % 256} - - [04/Mar/2026:{n // 90000 % 24:02}:"
        f'{n // 1500 % 60:02}:{n // 25 % 60:02} +0000] "GET {path}?id={rng.getrandbits(18)} '
        f'HTTP/1.1" {rng.choice([200] * 8 + [304, 404])} {int(rng.lognormvariate(8, 1.5))} '
        f'"Mozilla/5.0 (X11; Linux x86_64; rv:{rng.choice([115, 128, 140])}.0) Gecko/20100101"\n'
    )


def _format_csv_line(rng: random.Random, n: int) -> str:
    kind = rng.choice(["card", "cash", "transfer", "voucher"])
    return (
        f"{n},2026-{n // 20000 % 12 + 1:02}-{n // 700 % 28 + 1:02},{kind},{rng.gauss(48, 2):.5f},"
        f"{rng.gauss(11, 2):.5f},{rng.expovariate(0.02):.2f},{rng.randrange(1, 7)}\n"
    )


def _generate_video() -> bytes:
    pipeline = (
        "gst-launch-1.0 -q videotestsrc num-buffers=18 horizontal-speed=3 ! "
        "video/x-raw,format=I420,width=1280,height=720 ! fdsink"
    )
    return subprocess.check_output(pipeline.split())


def _generate_fibonacci_string() -> bytes:
    shorter, longer = b"a", b"ab"
    while len(longer) < SAMPLE_BYTES:
        shorter, longer = longer, longer + shorter
    return longer


UNTUNED: dict[str, Callable[[], bytes]] = {
    "source code": lambda: (
        _archive_files(sysconfig.get_path("stdlib"), "*.py") + _archive_files("/usr/include", "*.h")
    ),
    "shared libraries": lambda: _archive_files(f"/usr/lib {sys.base_prefix}/lib", "*.so*"),
    "logs": lambda: _generate_lines(_format_log_line),
    "CSV": lambda: _generate_lines(_format_csv_line),
    "raw video": _generate_video,
    "random bytes": lambda: random.Random(1).randbytes(SAMPLE_BYTES),
}

HARD_TO_SORT: dict[str, Callable[[], bytes]] = {
    "periodic": lambda: b"abcdefg" * (SAMPLE_BYTES // 7),
    "Fibonacci string": _generate_fibonacci_string,
    "repeated 100 kB": lambda: random.Random(1).randbytes(100_000) * (SAMPLE_BYTES // 100_000),
}


def create_sample(name: str, public_data: Path) -> bytes:
    """One of the inputs above, or "Silesia", which raises FileNotFoundError if it is absent."""
    if name != "Silesia":
        return (UNTUNED | HARD_TO_SORT)[name]()
    files = sorted((public_data / "silesia").iterdir())
    return b"".join(bz2.decompress(file.read_bytes()) for file in files)


def fill_file(path: Path, period: bytes, size: int) -> None:
    """Repeats `period` over a file, on all cores. Reuse a large file: fresh pages cost far more."""
    path.touch()
    os.truncate(path, size)
    with path.open("r+b") as file, Path(os.devnull).open("wb") as null:

        def write(offset: int) -> None:
            skip, count = offset % mmap.PAGESIZE, min(len(period), size - offset)
            flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
            with mmap.mmap(file.fileno(), skip + count, flags, offset=offset - skip) as pages:
                # Unlike an assignment, this lets other threads run.
                ctypes.memmove(ctypes.byref(ctypes.c_char.from_buffer(pages, skip)), period, count)
            # The first read of a page is slower than later ones, so it is not left to a row.
            os.sendfile(null.fileno(), file.fileno(), offset, count)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(write, range(0, size, len(period))))
