"""bwtcompress compared with lbzip2 and bzip2."""

import bz2
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import inputs
from measure import Measurement, run_timed
from session import GB, KB, MB, Bench, build_command
from table import format_quantity

SILESIA_BYTES = 81_926_813
# The CPU gets less input than the GPU: a few blocks for every core.
ONE_BLOCK_PER_CORE_BYTES = 899 * KB * (os.cpu_count() or 1)
SIZE_COMPARISON_BYTES = 4 * MB


class Rows:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.large = bench.scratch / "large"
        self.large_sample = ""
        self.verified: set[tuple[Path, int]] = set()

    def verify(self, compressed_data: bytes, original: Path) -> None:
        if (original, hash(compressed_data)) not in self.verified:
            decoder = "lbzip2" if self.bench.has_program("lbzip2") else "bzip2"
            check = ["bash", "-o", "pipefail", "-c", f"{decoder} -dc | cmp - {original}"]
            subprocess.run(check, input=compressed_data, check=True)
            self.verified.add((original, hash(compressed_data)))

    def compress_file(self, path: Path) -> bytes:
        backend = "cuda" if self.bench.has_gpu else "cpu"
        pipeline = build_command(f"filesrc location={path} ! bwtcompress ! fdsink", backend)
        return subprocess.check_output(pipeline, shell=True)

    def verify_file(self, path: Path) -> None:
        self.verify(self.compress_file(path), path)

    def format_size_note(self, path: Path) -> str:
        actual = self.compress_file(path)
        return (
            f"size {len(actual) / len(bz2.compress(path.read_bytes())) - 1:+.2%} against bzip2 -9"
        )

    def make_large_input(self, sample: str, size: int) -> int:
        size = self.bench.clamp_size(size)
        if sample == self.large_sample and size <= self.large.stat().st_size:
            os.truncate(self.large, size)
        else:
            inputs.fill_file(self.large, self.bench.get_sample(sample), size)
        self.large_sample = sample
        return size

    def add_peer(self, workload: str, peer: str, path: Path, options: str = "") -> None:
        if self.bench.has_program(peer):
            run = self.bench.time_process(f"{peer} -9 {options} -c {path} > /dev/null")
            self.bench.add_row(workload, f"{peer} -9", path.stat().st_size, run, peer=True)

    def add_verified(self, workload: str, path: Path, options: str, *, pipe: bool = False) -> None:
        output_path = self.bench.scratch / "output.bz2"
        pipe_prefix, source = (
            (f"cat {path} | ", "fdsrc") if pipe else ("", f"filesrc location={path}")
        )
        pipeline = f"{source} ! bwtcompress {options} ! filesink location={output_path}"
        run = self.bench.time_process(pipe_prefix + build_command(pipeline))
        self.verify(output_path.read_bytes(), path)
        self.bench.add_row(workload, options, path.stat().st_size, run)
        output_path.unlink()

    def measure_large_file(self, sample: str, size: int, peer_blocks: int) -> None:
        """`fakesink` leaves nothing to check, and a CPU would need a minute to read it all back.
        The file repeats the sample, so a second run is verified on the peer's input."""
        workload = f"compress {format_quantity(self.bench.clamp_size(size), 'B')} of {sample}"
        if not self.bench.is_selected(workload):
            return
        prefix = self.bench.create_input(
            sample, self.bench.clamp_size(peer_blocks * ONE_BLOCK_PER_CORE_BYTES)
        )
        size_sample = self.bench.create_input(sample, self.bench.clamp_size(SIZE_COMPARISON_BYTES))
        with ThreadPoolExecutor() as pool:
            check = pool.submit(self.verify_file, prefix)
            note = (
                None
                if sample in inputs.HARD_TO_SORT
                else pool.submit(self.format_size_note, size_sample)
            )
            size = self.make_large_input(sample, size)
            check.result()
        self.add_peer(workload, "lbzip2", prefix)
        run = self.bench.time_process(
            build_command(f"filesrc location={self.large} ! bwtcompress ! fakesink")
        )
        self.bench.add_row(workload, "bwtcompress", size, run, note=note.result() if note else "")

    def measure_pipe(self) -> None:
        size = self.bench.clamp_size(GB)
        workload = f"compress {format_quantity(size, 'B')} from a pipe"
        if not self.bench.is_selected(workload):
            return
        self.make_large_input("Silesia", size)
        baseline = self.bench.time_process(f"cat {self.large} | cat >/dev/null")
        self.bench.add_row(workload, "the bare pipe", size, baseline, peer=True)
        self.add_verified(workload, self.large, "backend=auto", pipe=True)

    def measure_file(self, size: int) -> None:
        workload = f"compress {format_quantity(size, 'B')} from a file"
        if self.bench.is_selected(workload) and size <= self.bench.max_size:
            path = self.bench.create_input("Silesia", size)
            self.add_peer(workload, "lbzip2", path)
            self.add_verified(workload, path, "backend=auto")
            path.unlink()

    def measure_cpu_backend(self, sample: str, core_count: int) -> None:
        workload = f"compress {sample} on {core_count} CPU cores"
        if not self.bench.is_selected(workload):
            return
        blocks_per_core = 2 if sample in inputs.HARD_TO_SORT else 6
        size = self.bench.clamp_size(blocks_per_core * core_count * 899 * KB)
        path = self.bench.create_input(sample, size)
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(cores)[:core_count])
        try:
            self.add_peer(workload, "lbzip2", path, f"-n {core_count}")
            self.add_verified(workload, path, "backend=cpu")
        finally:
            os.sched_setaffinity(0, cores)
        path.unlink()

    def measure_block_sort(self) -> None:
        workload = "block sort alone, Silesia"
        if self.bench.has_gpu and self.bench.is_selected(workload):
            path = self.bench.create_input("Silesia", self.bench.clamp_size(SILESIA_BYTES))
            run = run_timed(f"{self.bench.get_program_path('block_sort_rate')} {path} 3 2")
            seconds, byte_count = map(float, run.output.split())
            self.bench.add_row(
                workload, "three batches in flight", byte_count, Measurement(seconds)
            )


def run(bench: Bench) -> None:
    rows = Rows(bench)
    rows.measure_large_file("Silesia", 16 * GB, 6)
    rows.measure_large_file("shared libraries", 4 * GB, 3)
    rows.measure_pipe()
    rows.large.unlink(missing_ok=True)
    rows.measure_block_sort()

    all_cores = len(os.sched_getaffinity(0))
    if all_cores > 2:
        rows.measure_cpu_backend("Silesia", 2)
    for sample in ["Silesia", "shared libraries", "Fibonacci string"]:
        rows.measure_cpu_backend(sample, all_cores)
    for size in [10 * MB, 300 * MB]:
        rows.measure_file(size)
