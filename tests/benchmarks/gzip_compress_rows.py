"""gpugzipenc compared with bgzip and pigz in speed, and with gzip in size."""

import functools
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import inputs
from session import GB, MB, Bench, build_command
from table import format_quantity

DEFAULT_LEVEL = 6
SILESIA_BYTES = 81_926_813
# The peers and the verification get less input than the GPU.
PEER_BYTES = 5 * MB * (os.cpu_count() or 1)
UNTUNED_SAMPLES = ["shared libraries", "logs", "FASTQ"]


@functools.cache
def generate_fastq() -> bytes:
    """Reads of 150 bases from a random genome, with four quality levels."""
    rng = random.Random(1)
    genome = "".join(rng.choices("ACGT", k=MB))
    records = []
    for index in range(inputs.SAMPLE_BYTES // 2000):
        start = rng.randrange(len(genome) - 150)
        qualities = "".join(rng.choices("F:,#", [88, 8, 3.8, 0.2], k=150))
        name = f"@A00123:45:HXXXXDSXX:1:1101:{rng.randrange(30000)}:{1000 + index // 20}"
        records.append(f"{name}\n{genome[start : start + 150]}\n+\n{qualities}\n")
    return "".join(records).encode()


class Rows:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.large_path = bench.scratch / "large"
        self.large_sample = ""

    def get_sample(self, name: str) -> bytes:
        return generate_fastq() if name == "FASTQ" else self.bench.get_sample(name)

    def create_large_input(self, sample: str, size: int) -> Path:
        if sample != self.large_sample or size != self.large_path.stat().st_size:
            inputs.fill_file(self.large_path, self.get_sample(sample), size)
        self.large_sample = sample
        return self.large_path

    def verify(self, compressed_path: Path, original: Path) -> None:
        decoder = next(filter(self.bench.has_program, ["igzip", "pigz", "gzip"]))
        self.bench.verify_output(f"{decoder} -dc {compressed_path} | cmp - {original}")

    def add_peers(self, workload: str, path: Path, level: int, names: list[str]) -> None:
        options = {"pigz": f"-{level}", "bgzip": f"-l{level} -@{os.cpu_count()}"}
        for name in filter(self.bench.has_program, names):
            command = f"{name} {options[name]}"
            run = self.bench.time_process(f"{command} < {path} | wc -c")
            size = path.stat().st_size
            note = f"size {int(run.output) / size:.1%}"
            self.bench.add_row(workload, command, size, run, peer=True, note=note)

    def time_verified(self, workload: str, path: Path, options: str) -> None:
        output_path = self.bench.scratch / "output.gz"
        run = self.bench.time_process(
            build_command(
                f"filesrc location={path} ! gpugzipenc {options} ! filesink location={output_path}"
            )
        )
        self.verify(output_path, path)
        size = path.stat().st_size
        note = f"size {output_path.stat().st_size / size:.1%}"
        self.bench.add_row(workload, f"gpugzipenc {options}", size, run, note=note)
        output_path.unlink()

    def measure_large_file(self, sample: str, level: int) -> None:
        """`fakesink` leaves nothing to check, so a second run is verified on the peers' input."""
        size = self.bench.clamp_size(8 * GB)
        workload = f"gzip -{level}, {format_quantity(size, 'B')} of {sample}"
        if not self.bench.is_selected(workload):
            return
        element = f"gpugzipenc compression-level={level}"
        prefix_path, output_path = self.bench.scratch / "prefix", self.bench.scratch / "output.gz"
        inputs.fill_file(prefix_path, self.get_sample(sample), self.bench.clamp_size(PEER_BYTES))
        self.bench.verify_output(
            build_command(
                f"filesrc location={prefix_path} ! {element} ! filesink location={output_path}",
                "cuda" if self.bench.has_gpu else "cpu",
            )
        )
        self.verify(output_path, prefix_path)
        note = f"size {output_path.stat().st_size / prefix_path.stat().st_size:.1%}"
        self.add_peers(
            workload, prefix_path, level, ["bgzip", "pigz"] if sample == "Silesia" else ["bgzip"]
        )
        prefix_path.unlink()
        output_path.unlink()

        path = self.create_large_input(sample, size)
        run = self.bench.time_process(
            build_command(f"filesrc location={path} ! {element} ! fakesink")
        )
        self.bench.add_row(workload, "gpugzipenc", size, run, note=note)

    def measure_size(self) -> None:
        workload = "gzip -6, size of Silesia"
        if not self.bench.is_selected(workload):
            return
        path = self.bench.create_input("Silesia", self.bench.clamp_size(SILESIA_BYTES))
        size = path.stat().st_size
        # gzip occupies one core for seconds, so another creates the later rows' samples meanwhile.
        with ThreadPoolExecutor(1) as pool:
            pool.map(self.get_sample, UNTUNED_SAMPLES)
            reference = self.bench.time_process(f"gzip -6 < {path} | wc -c")
        note = f"{int(reference.output):,} bytes"
        self.bench.add_row(workload, "gzip -6", size, reference, peer=True, note=note)
        command = build_command(f"filesrc location={path} ! gpugzipenc ! fdsink")
        actual = self.bench.time_process(f"{command} | wc -c")
        note = f"{int(actual.output):,} bytes, {int(actual.output) / int(reference.output):.3f}×"
        self.bench.add_row(workload, "gpugzipenc", size, actual, note=note)

    def measure_small_file(self, size: int, level: int, backends: list[str]) -> None:
        workload = f"gzip -{level}, {format_quantity(size, 'B')} from file to file"
        if not self.bench.is_selected(workload) or size > self.bench.max_size:
            return
        path = self.bench.create_input("Silesia", size)
        self.add_peers(workload, path, level, ["pigz"])
        for backend in backends:
            self.time_verified(workload, path, f"compression-level={level} backend={backend}")


def run(bench: Bench) -> None:
    rows = Rows(bench)
    rows.measure_size()
    for level in (DEFAULT_LEVEL, 1):
        rows.measure_large_file("Silesia", level)
    for sample in UNTUNED_SAMPLES:
        rows.measure_large_file(sample, DEFAULT_LEVEL)
    rows.large_path.unlink(missing_ok=True)
    for size in (10 * MB, 100 * MB):
        rows.measure_small_file(size, DEFAULT_LEVEL, ["auto"])
    rows.measure_small_file(300 * MB, DEFAULT_LEVEL, ["auto", "cpu"])
